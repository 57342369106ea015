package plugins

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tickdelta/tickdelta/plugins/internal/packed"
	"github.com/tickdelta/tickdelta/plugins/internal/pluginv1"
)

// After trouble, a plugin must convert this many snapshots in a row, in time and
// correctly, before any waits for it. So one that stays slow or wrong delays nothing.
const trials = 3

// A trial is one snapshot, so a plugin that is too slow for a batch passes it.
// If it is late again this soon after its return, it rests twice as long.
const relapse = time.Second

var errClosed = errors.New("its host is closed")

// supervise owns the plugin: it makes the calls, and replaces what fails.
func (h *Host) supervise(ctx context.Context, current instance) {
	defer close(h.stopped)
	defer h.shutDown(errClosed)
	var pause backoff
	for {
		// calling is the last call, which an embedded encoder may never end.
		calling, err := h.serve(ctx, current)
		if ctx.Err() != nil {
			err = errClosed
		}
		h.shutDown(err)
		current.Stop()
		for current = nil; current == nil; current, err = h.restart(ctx) {
			if ctx.Err() != nil {
				return
			}
			wait := pause.fail(&h.options)
			h.update(func(s *Stats) { s.Failures++; s.Err = unavailable(err) })
			h.options.Logger.Warn("plugin failed", "error", err, "restart_in", wait)
			if !receive(ctx, time.After(wait)) || calling != nil && !receive(ctx, calling) {
				return
			}
		}
		h.update(func(s *Stats) { s.Restarts++; h.running = true })
		h.options.Logger.Info("plugin restarted")
	}
}

func receive[T any](ctx context.Context, from <-chan T) bool {
	select {
	case <-from:
		return true
	case <-ctx.Done():
		return false
	}
}

func (h *Host) restart(ctx context.Context) (instance, error) {
	started, description, err := h.start(ctx)
	if err != nil {
		return nil, err
	}
	if was, is := h.description.identity(), description.identity(); is != was {
		started.Stop()
		return nil, fmt.Errorf("%w: the program is now %.200s, and connections have agreed on %.200s", ErrMismatch, is, was)
	}
	return started, nil
}

// serve makes calls until the instance fails.
func (h *Host) serve(ctx context.Context, in instance) (calling <-chan struct{}, err error) {
	for err == nil {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-in.Exited():
			return nil, in.ExitError()
		case <-h.queued:
		}
		var b *batch
		h.update(func(s *Stats) {
			if b, h.current, h.next = h.next, h.next, nil; b != nil {
				s.Calls++
			}
		})
		if b != nil {
			calling, err = h.call(ctx, in, b)
			h.update(func(*Stats) { h.current = nil })
		}
	}
	return calling, err
}

// call finishes every job of a batch. An error means that the instance must go.
func (h *Host) call(ctx context.Context, in instance, b *batch) (calling <-chan struct{}, err error) {
	defer b.settle()
	ctx, cancel := context.WithTimeout(ctx, h.options.HangTimeout)
	defer cancel()

	var response *pluginv1.ConvertResponse
	var callErr error
	request, returned := b.request(h.options.MaxReply), make(chan struct{})
	go func() {
		defer close(returned)
		response, callErr = in.Convert(ctx, request)
	}()
	late := false
	select {
	case <-returned:
	case <-ctx.Done():
	case <-time.After(h.options.Deadline):
		late = true
		h.overdue(b)
		b.settle()
	}
	switch {
	case !receive(ctx, returned) || callErr != nil && ctx.Err() != nil:
		err = fmt.Errorf("it did not answer within HangTimeout (%v)", h.options.HangTimeout)
	case callErr != nil:
		err = fmt.Errorf("the call failed: %w", callErr)
	default:
		err = h.finish(b, response.Results, late)
	}
	if err != nil {
		abandon(b.jobs, true, h.distrust(err))
	}
	return returned, err
}

// overdue lets everything that waits for a late call go on without it.
func (h *Host) overdue(current *batch) {
	h.update(func(s *Stats) {
		if s.Err != nil {
			return
		}
		if time.Since(h.backAt) >= relapse {
			h.rest = backoff{}
		}
		h.rest.fail(&h.options)
	})
	err := h.distrust(fmt.Errorf("a call took longer than Deadline (%v)", h.options.Deadline))
	var next *batch
	var waiting []job
	h.update(func(s *Stats) {
		s.Late++
		if next = h.next; next != nil {
			// The jobs stay in the queue, where they are trials.
			waiting = slices.Clone(h.next.jobs)
			for i := range h.next.jobs {
				if j := &h.next.jobs[i]; !j.patient {
					j.done = nil
				}
			}
		}
	})
	abandon(current.jobs, false, err)
	if next != nil {
		abandon(waiting, false, err)
		next.settle()
	}
}

func (h *Host) finish(b *batch, results []*pluginv1.Result, late bool) error {
	if len(results) != len(b.jobs) {
		return fmt.Errorf("%w: %d results for %d snapshots", ErrWrongAnswer, len(results), len(b.jobs))
	}
	for i, result := range results {
		j := &b.jobs[i]
		output, err := h.check(j, result)
		switch {
		case errors.Is(err, ErrDeclined):
			h.update(func(s *Stats) { s.Declined++ })
			h.options.Logger.Debug("plugin declined a snapshot", "error", err)
		case err != nil && (!j.join || j.proven):
			return err
		case err != nil:
			// The fault may be the peer's, who must not be able to take the plugin from others. A trial will tell.
			h.update(func(*Stats) { h.suspect = true })
		default:
			h.passed(j, late)
		}
		j.finish(output, err)
	}
	return nil
}

func (h *Host) check(j *job, result *pluginv1.Result) ([]byte, error) {
	switch {
	case result.Declined != "":
		return nil, fmt.Errorf("%w: %.256s", ErrDeclined, result.Declined)
	case j.join:
		snapshot := result.Snapshot
		if len(j.header) > 0 {
			snapshot = slices.Concat(j.header, snapshot)
		}
		if packed.Sum(snapshot) != j.sum {
			return nil, fmt.Errorf("%w: the joined snapshot fails the sender's checksum", ErrWrongAnswer)
		}
		return snapshot, nil
	case !bytes.Equal(result.Snapshot, j.input):
		return nil, fmt.Errorf("%w: a snapshot of %d bytes joins to %d, which differ from byte %d on",
			ErrWrongAnswer, len(j.input), len(result.Snapshot), commonPrefix(j.input, result.Snapshot))
	}
	if _, err := h.description.Schema.Read(result.Fields); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrWrongAnswer, err)
	}
	return h.layout.Split(j.header, j.input, result.Fields)
}

func commonPrefix(a, b []byte) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// passed counts a correct answer, which may end the trials.
func (h *Host) passed(j *job, late bool) {
	returns := false
	h.update(func(s *Stats) {
		if j.join {
			s.Joined++
		} else {
			s.Split++
		}
		h.proven = job{join: j.join, header: j.header, input: j.input, sum: j.sum, proven: true}
		if late || s.Err == nil {
			return
		}
		if h.proofs = max(h.proofs-1, 0); h.proofs == 0 && h.rest.over() {
			s.Err, h.backAt, returns = nil, time.Now(), true
		}
	})
	if returns {
		h.options.Logger.Info("plugin is back in use")
	}
}

// distrust puts the plugin on trial, and returns the error for those who go without it.
func (h *Host) distrust(cause error) error {
	err, wasInUse := unavailable(cause), false
	h.update(func(s *Stats) { wasInUse, s.Err, h.proofs = s.Err == nil, err, trials })
	if wasInUse && !errors.Is(cause, errClosed) {
		h.options.Logger.Warn("plugin is set aside", "error", cause)
	}
	return err
}

// shutDown empties the queue, and keeps it empty until a restart.
func (h *Host) shutDown(cause error) {
	err := h.distrust(cause)
	var waiting *batch
	h.update(func(*Stats) { waiting, h.current, h.next, h.running = h.next, h.next, nil, false })
	if waiting != nil {
		abandon(waiting.jobs, true, err)
		waiting.settle()
		h.update(func(*Stats) { h.current = nil })
	}
}

func unavailable(cause error) error { return fmt.Errorf("%w: %w", ErrUnavailable, cause) }

// update runs change under the host's lock.
func (h *Host) update(change func(*Stats)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change(&h.stats)
}
