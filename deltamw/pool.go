package deltamw

import "github.com/tickdelta/tickdelta/deltamw/internal/store"

// MemoryPool is a limit on memory that many connections share, through Config.Pool. Each
// connection also keeps to its own Limits.Memory. Make a pool with [NewMemoryPool].
//
// While the pool is full, a connection acts as it does at its own limit: it frees what it
// can do without, compresses less, and refuses calls with ErrMemory. Connections that grow
// at the same moment may each pass the limit by one message. The last quarter of the pool is
// kept for receiving, so Send returns ErrQueueFull where its queue would grow into that
// quarter.
//
// A connection gives its share back only when it ends, so close every connection.
type MemoryPool struct{ pool *store.Pool }

// NewMemoryPool returns a pool of the given size in bytes.
func NewMemoryPool(bytes int64) *MemoryPool { return &MemoryPool{store.NewPool(bytes)} }

// Used returns the bytes that the pool's connections hold now.
func (p *MemoryPool) Used() int64 {
	if p.pool == nil {
		return 0
	}
	return p.pool.Used()
}

func (p *MemoryPool) shared() *store.Pool {
	if p == nil {
		return nil
	}
	return p.pool
}
