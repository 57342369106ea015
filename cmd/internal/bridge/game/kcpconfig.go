package game

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	kcpgo "github.com/xtaci/kcp-go/v5"
)

// CipherOff is a session without a BlockCrypt. kcp-go's "none" is another: it adds a nonce and a checksum.
const CipherOff = "off"

var ciphers = map[string]func(key []byte) (kcpgo.BlockCrypt, error){
	CipherOff:  func([]byte) (kcpgo.BlockCrypt, error) { return nil, nil },
	"none":     kcpgo.NewNoneBlockCrypt,
	"aes":      kcpgo.NewAESBlockCrypt,
	"aes-gcm":  kcpgo.NewAESGCMCrypt,
	"salsa20":  kcpgo.NewSalsa20BlockCrypt,
	"sm4":      kcpgo.NewSM4BlockCrypt,
	"twofish":  kcpgo.NewTwofishBlockCrypt,
	"3des":     kcpgo.NewTripleDESBlockCrypt,
	"cast5":    kcpgo.NewCast5BlockCrypt,
	"blowfish": kcpgo.NewBlowfishBlockCrypt,
	"tea":      kcpgo.NewTEABlockCrypt,
	"xtea":     kcpgo.NewXTEABlockCrypt,
	"xor":      kcpgo.NewSimpleXORBlockCrypt,
}

// DefaultMTU is kcp-go's.
const DefaultMTU = kcpgo.IKCP_MTU_DEF

// LargestMTU is the largest datagram of the bridge's kcp-go. Versions before 5.7 allow 1,500 bytes.
const LargestMTU = 1472

// What kcp-go puts in each datagram beside a message.
const (
	segmentHeader = 24
	fecHeader     = 8
	cryptHeader   = 20
	gcmHeader     = 28
)

// KCPConfig holds a game's kcp-go settings.
type KCPConfig struct {
	DataShards, ParityShards int
	Cipher                   string
	Key                      []byte
	MTU                      int
	SendWindow               int
	ReceiveWindow            int
	// NoDelay is the four arguments of SetNoDelay.
	NoDelay [4]int
}

// Check returns an error unless kcp-go takes the cipher, its key and the shards.
func (k KCPConfig) Check() error {
	keyless := k.Cipher == CipherOff || k.Cipher == "none"
	switch {
	case ciphers[k.Cipher] == nil:
		return fmt.Errorf("no kcp-cipher %q: there are %s", k.Cipher, strings.Join(slices.Sorted(maps.Keys(ciphers)), ", "))
	case keyless && len(k.Key) > 0:
		return errors.New("a KCP key is given, but no kcp-cipher that would use it")
	case !keyless && len(k.Key) == 0:
		return fmt.Errorf("kcp-cipher %s needs a key, from kcp-key-file or BRIDGE_KCP_KEY", k.Cipher)
	case (k.DataShards == 0) != (k.ParityShards == 0) || k.DataShards+k.ParityShards > 256:
		return errors.New("kcp-data-shards and kcp-parity-shards go together, and add up to at most 256")
	case k.ParityShards > 0 && strconv.IntSize == 32:
		return errors.New("kcp-parity-shards needs a 64-bit build: kcp-go's FEC crashes on 32-bit systems")
	}
	_, err := k.crypt()
	return err
}

// Segment returns the largest message that kcp-go keeps whole.
func (k KCPConfig) Segment() int {
	size := min(k.MTU, LargestMTU) - segmentHeader
	if k.DataShards > 0 {
		size -= fecHeader
	}
	switch k.Cipher {
	case CipherOff:
		return size
	case "aes-gcm":
		return size - gcmHeader
	default:
		return size - cryptHeader
	}
}

func (k KCPConfig) crypt() (kcpgo.BlockCrypt, error) {
	block, err := ciphers[k.Cipher](k.Key)
	if err != nil {
		return nil, fmt.Errorf("kcp-cipher %s does not take a key of %d bytes: %w", k.Cipher, len(k.Key), err)
	}
	return block, nil
}

func (k KCPConfig) tune(session *kcpgo.UDPSession) {
	session.SetMtu(k.MTU)
	session.SetWindowSize(k.SendWindow, k.ReceiveWindow)
	session.SetNoDelay(k.NoDelay[0], k.NoDelay[1], k.NoDelay[2], k.NoDelay[3])
	// The game is near, so an early ack costs little and keeps its window open.
	session.SetACKNoDelay(true)
}
