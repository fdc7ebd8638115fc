package routes

import (
	"slices"

	"simmer.dev/simmer/internal/spec/routepath"
)

// A pathIndex holds entries so that those which may block each other are quick to find.
type pathIndex map[scope]*indexNode

// An indexNode holds the entries whose literal segments, up to the first parameter,
// lead to it. Only those above and below it can overlap them.
type indexNode struct {
	entries  []*Entry
	children map[string]*indexNode
}

func (x pathIndex) add(e *Entry) {
	x.edit(e, func(entries []*Entry) []*Entry { return append(entries, e) })
}

func (x pathIndex) remove(e *Entry) {
	x.edit(e, func(entries []*Entry) []*Entry {
		return slices.DeleteFunc(entries, func(other *Entry) bool { return other == e })
	})
}

func (x pathIndex) edit(e *Entry, change func([]*Entry) []*Entry) {
	withChild(x, e.scope, x[e.scope].edit(e.extent.Segments, change))
}

// edit changes the entries of the node to which segments lead, and returns what
// takes n's place. Either is nil if it is empty.
func (n *indexNode) edit(segments []routepath.Segment, change func([]*Entry) []*Entry) *indexNode {
	if n == nil {
		n = &indexNode{}
	}
	if name, ok := firstLiteral(segments); ok {
		n.children = withChild(n.children, name, n.children[name].edit(segments[1:], change))
	} else {
		n.entries = change(n.entries)
	}
	if len(n.entries) == 0 && len(n.children) == 0 {
		return nil
	}
	return n
}

// visitBlockers visits every entry that may block e.
func (x pathIndex) visitBlockers(e *Entry, visit func(*Entry)) {
	x[e.scope].visitOverlapping(e.extent.Segments, visit)
	if e.scope.host != "" {
		x[hostless].visitOverlapping(e.extent.Segments, visit)
	}
}

// visitDependents visits every entry that e may block.
func (x pathIndex) visitDependents(e *Entry, visit func(*Entry)) {
	if e.scope != hostless {
		x[e.scope].visitOverlapping(e.extent.Segments, visit)
		return
	}
	for scope, root := range x {
		if scope.internalTo == "" {
			root.visitOverlapping(e.extent.Segments, visit)
		}
	}
}

// visitOverlapping visits the entries on the way that segments lead, and below where their
// literals end. n may be nil.
func (n *indexNode) visitOverlapping(segments []routepath.Segment, visit func(*Entry)) {
	if n == nil {
		return
	}
	for _, entry := range n.entries {
		visit(entry)
	}
	if name, ok := firstLiteral(segments); ok {
		n.children[name].visitOverlapping(segments[1:], visit)
		return
	}
	for _, child := range n.children {
		child.visitOverlapping(nil, visit)
	}
}

func firstLiteral(segments []routepath.Segment) (text string, ok bool) {
	if len(segments) == 0 || segments[0].Expr != nil {
		return "", false
	}
	return segments[0].Text, true
}
