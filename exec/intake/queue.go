package intake

import "container/heap"

// queue is a set of partitions that knows its least. A source may have tens of
// thousands, so nothing that happens for each piece looks at them all.
type queue struct {
	less    func(a, b *partition) bool
	members []*partition
	index   map[*partition]int
}

// least returns nil if the queue is empty.
func (q *queue) least() *partition {
	if len(q.members) == 0 {
		return nil
	}
	return q.members[0]
}

// set adds, moves or removes a partition that has changed.
func (q *queue) set(p *partition, member bool) {
	switch i, was := q.index[p]; {
	case was && member:
		heap.Fix(q, i)
	case was:
		heap.Remove(q, i)
	case member:
		heap.Push(q, p)
	}
}

func (q *queue) Len() int           { return len(q.members) }
func (q *queue) Less(i, j int) bool { return q.less(q.members[i], q.members[j]) }

func (q *queue) Swap(i, j int) {
	q.members[i], q.members[j] = q.members[j], q.members[i]
	q.index[q.members[i]], q.index[q.members[j]] = i, j
}

func (q *queue) Push(p any) {
	if q.index == nil {
		q.index = map[*partition]int{}
	}
	q.index[p.(*partition)] = len(q.members)
	q.members = append(q.members, p.(*partition))
}

func (q *queue) Pop() any {
	last := len(q.members) - 1
	p := q.members[last]
	q.members[last], q.members = nil, q.members[:last]
	delete(q.index, p)
	return p
}
