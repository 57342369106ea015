package vectors

import (
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw"
	"github.com/tickdelta/tickdelta/deltamw/internal/wire"
)

// forgeListener opens a session whose client sends. The server says only what holds however the client codes.
func (r *recording) forgeListener() *forger {
	r.judge(fmt.Sprintf("server %x", uint64(serverID)))
	return r.forgeVersion2(newCodec("learned", nil))
}

// submit has the client's game hand over a message, and returns the check that a server has received it.
func (r *recording) submit(delivery deltamw.Delivery, stream deltamw.StreamID, tick uint32, message []byte) (received string) {
	step := map[deltamw.Delivery]string{deltamw.Latest: "publish", deltamw.Arrival: "post", deltamw.Every: "send"}[delivery]
	r.now += 16
	results := r.command("%s %d %d %d %x", step, r.now, stream, tick, message)
	r.require(len(results) == 0, "no error")
	return "received " + spellMessage(deltamw.Message{Stream: stream, Delivery: delivery, Tick: tick, Bytes: message})
}

func clientSends(r *recording) {
	r.comment("The client sends Every messages, through a loss, overdue receipts and a new channel.")
	r.command("needs send")
	f := r.forgeListener()
	send := func(stream deltamw.StreamID, tick uint32, message []byte) string {
		return r.submit(deltamw.Every, stream, tick, message)
	}
	r.judge(send(1, 0, scene(1)))
	r.next("A message is lost, so the next breaks the server's reader. The client goes back.")
	r.judge("lose")
	lost := send(1, 0, scene(2))
	r.judge("carry")
	behind := send(300, 77, []byte("chat"))
	r.want("", wire.Receipt{Taken: 1, Arrived: 1, Next: 1, Broken: true}.Append(nil, &f.key, 2))
	r.pass(500, lost, behind)
	r.want("", mount(wire.Riders{}.WithReceipt(3), f.empty()))
	r.next("A message of several packets.")
	r.judge(send(2, 0, busyWorld(1, 200).AppendBytes(nil)))
	r.next("Its receipt does not come, so the client asks.")
	for range 4 {
		r.now += 1000
		r.want("", f.empty())
	}
	r.judge("sent receiptprobe")
	r.want("", mount(wire.Riders{}.WithReceipt(4), f.empty()))
	r.next("A late receipt does no harm, and one for more than was sent is malformed.")
	r.want("", mount(wire.Riders{}.WithReceipt(3), f.empty()))
	r.want(malformed, mount(wire.Riders{}.WithReceipt(5), f.empty()))
	r.next("The channel is replaced.")
	r.command("reattach %d", r.now)
	r.want("", f.empty())
	r.judge(send(1, 0, scene(3)))
}

func clientInputs(r *recording) {
	r.comment("The client posts redundant inputs, and no ack comes.")
	r.command("needs inputs")
	r.command("redundant 8")
	r.forgeListener()
	post := func(tick uint32, input string) string { return r.submit(deltamw.Arrival, 8, tick, []byte(input)) }
	r.judge(post(100, "up"))
	r.next("The next packet makes good three lost ones.")
	r.judge("lose")
	lost := []string{post(101, "up"), post(102, "up, left, and fire"), post(110, "u")}
	r.judge("carry")
	r.judge(append(lost, post(109, "jump"))...)
	r.next("The last input is lost, and is sent again although the game posts no more.")
	r.judge("lose")
	last := post(111, "stop")
	r.judge("carry")
	for range 9 {
		r.pass(90)
	}
	r.judge(last)
}

func clientSnapshots(r *recording) {
	r.comment("The client posts and publishes, and no ack comes.")
	r.command("needs send")
	r.forgeListener()
	r.judge(r.submit(deltamw.Arrival, 3, 1, scene(1)))
	r.judge(r.submit(deltamw.Arrival, 3, 2, scene(2)))
	r.judge(r.submit(deltamw.Arrival, 300, 1<<31, scene(3)))
	r.judge(r.submit(deltamw.Latest, 1, 9, scene(4)))
}
