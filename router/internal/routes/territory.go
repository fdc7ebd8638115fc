package routes

import (
	"slices"

	"simmer.dev/simmer/internal/spec/routepath"
)

// A territory files claims so that those which may obstruct each other are quick to find.
type territory map[scope]*plot

// A plot holds the claims whose literal segments, up to the first parameter,
// lead to it. Only those above and below it can overlap them.
type plot struct {
	claims []*Claim
	below  map[string]*plot
}

func (t territory) add(c *Claim) {
	t.edit(c, func(claims []*Claim) []*Claim { return append(claims, c) })
}

func (t territory) remove(c *Claim) {
	t.edit(c, func(claims []*Claim) []*Claim {
		return slices.DeleteFunc(claims, func(other *Claim) bool { return other == c })
	})
}

func (t territory) edit(c *Claim, change func([]*Claim) []*Claim) {
	withChild(t, c.scope, t[c.scope].edit(c.extent.Segments, change))
}

// edit changes the claims of the plot to which segments lead, and returns what
// takes p's place. Either is nil if it is empty.
func (p *plot) edit(segments []routepath.Segment, change func([]*Claim) []*Claim) *plot {
	if p == nil {
		p = &plot{}
	}
	if name, ok := firstLiteral(segments); ok {
		p.below = withChild(p.below, name, p.below[name].edit(segments[1:], change))
	} else {
		p.claims = change(p.claims)
	}
	if len(p.claims) == 0 && len(p.below) == 0 {
		return nil
	}
	return p
}

// rivals visits every claim that may obstruct c.
func (t territory) rivals(c *Claim, visit func(*Claim)) {
	t[c.scope].near(c.extent.Segments, visit)
	if c.scope.host != "" {
		t[hostless].near(c.extent.Segments, visit)
	}
}

// dependents visits every claim that c may obstruct.
func (t territory) dependents(c *Claim, visit func(*Claim)) {
	if c.scope != hostless {
		t[c.scope].near(c.extent.Segments, visit)
		return
	}
	for scope, root := range t {
		if scope.internalTo == "" {
			root.near(c.extent.Segments, visit)
		}
	}
}

// near visits the claims on the way that segments lead, and below where their
// literals end. p may be nil.
func (p *plot) near(segments []routepath.Segment, visit func(*Claim)) {
	if p == nil {
		return
	}
	for _, claim := range p.claims {
		visit(claim)
	}
	if name, ok := firstLiteral(segments); ok {
		p.below[name].near(segments[1:], visit)
		return
	}
	for _, below := range p.below {
		below.near(nil, visit)
	}
}

func firstLiteral(segments []routepath.Segment) (text string, ok bool) {
	if len(segments) == 0 || segments[0].Expr != nil {
		return "", false
	}
	return segments[0].Text, true
}
