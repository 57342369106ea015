package store

import "sync/atomic"

// Pool is a limit on memory that many accounts share. It is safe for concurrent use.
type Pool struct {
	limit int64
	used  atomic.Int64
}

// NewPool returns a Pool of limit bytes.
func NewPool(limit int64) *Pool { return &Pool{limit: limit} }

// Used returns the bytes charged to all of the pool's accounts.
func (p *Pool) Used() int64 { return p.used.Load() }

// Account counts the memory of one connection. A part charges it when it retains
// something, and credits it when it lets go. Bytes that several parts of the
// connection hold count once; what a Room shares counts in full for each member.
type Account struct {
	limit, used int
	pool        *Pool
	// shared counts the references that were charged, for each byte string that the account does not own.
	shared referenceCounts
}

// NewAccount returns an empty account. pool may be nil.
func NewAccount(limit int, pool *Pool) Account {
	return Account{limit: limit, pool: pool}
}

// Used returns the bytes charged.
func (a *Account) Used() int { return a.used }

// Free returns how many more bytes fit both the account's limit and its pool's.
func (a *Account) Free() int {
	free := a.limit - a.used
	if a.pool != nil {
		free = int(min(int64(free), a.pool.limit-a.pool.Used()))
	}
	return free
}

// Pooled reports whether other connections, and not the account's own limit, decide what is free.
func (a *Account) Pooled() bool { return a.Free() < a.limit-a.used }

// CrowdsPool reports whether size more bytes would leave less than a quarter of the pool free.
func (a *Account) CrowdsPool(size int) bool {
	return a.pool != nil && a.pool.Used()+int64(size) > a.pool.limit-a.pool.limit/4
}

// Charge adds memory that is not a Bytes or a Snapshot. A negative size credits it.
func (a *Account) Charge(size int) {
	a.used += size
	if a.pool != nil {
		a.pool.used.Add(int64(size))
	}
}

// LeavePool gives the pool back all that the account has charged, and charges it no more.
func (a *Account) LeavePool() {
	if a.pool != nil {
		a.pool.used.Add(-int64(a.used))
		a.pool = nil
	}
}

// Own marks new bytes as this connection's alone, which makes them cheaper to count, and returns them.
func (a *Account) Own(b *Bytes) *Bytes {
	b.owner = a
	b.charged = 0
	return b
}

func (a *Account) references(b *Bytes) int {
	if b != nil && b.owner == a {
		return b.charged
	}
	return a.shared.of(b)
}

// Cost returns what retaining b would add.
func (a *Account) Cost(b *Bytes) int {
	if a.references(b) > 0 {
		return 0
	}
	return b.Size()
}

// Refund returns what releasing b would free.
func (a *Account) Refund(b *Bytes) int {
	if a.references(b) > 1 {
		return 0
	}
	return b.Size()
}

// Retain adds a reference to b, charges for it, and returns b.
func (a *Account) Retain(b *Bytes) *Bytes {
	a.chargeBytes(b)
	return b.Retain()
}

// Release undoes Retain. It does nothing to a nil Bytes.
func (a *Account) Release(b *Bytes) {
	a.creditBytes(b)
	b.Release()
}

// SnapshotCost returns what retaining s would add.
func (a *Account) SnapshotCost(s *Snapshot) int { return a.Cost(s.State) + s.memoSize }

// RetainSnapshot adds a reference to s, charges for its state and its memo, and returns s.
func (a *Account) RetainSnapshot(s *Snapshot) *Snapshot {
	a.chargeBytes(s.State)
	a.Charge(s.memoSize)
	return s.Retain()
}

// ReleaseSnapshot undoes RetainSnapshot. It does nothing to a nil Snapshot.
func (a *Account) ReleaseSnapshot(s *Snapshot) {
	if s == nil {
		return
	}
	a.creditBytes(s.State)
	a.Charge(-s.memoSize)
	s.Release()
}

func (a *Account) chargeBytes(b *Bytes) {
	if count := a.addReferences(b, 1); count == 1 {
		a.Charge(b.Size())
	}
}

func (a *Account) creditBytes(b *Bytes) {
	if b == nil {
		return
	}
	if count := a.addReferences(b, -1); count == 0 {
		a.Charge(-b.Size())
	}
}

func (a *Account) addReferences(b *Bytes, change int) (count int) {
	if b.owner != a {
		return a.shared.add(b, change)
	}
	b.charged += change
	return b.charged
}
