package routepath

import (
	"math/bits"
	"regexp/syntax"
)

// A stepTable bounds the steps of a match, by the number of bits in the text's length.
type stepTable [21]int

const longestText = 1<<(len(stepTable{})-1) - 1

func newStepTable(tree *syntax.Regexp) (table stepTable) {
	for i := range table {
		c := measure(tree, 1<<i-1)
		// A step may copy the bounds of all groups.
		table[i] = (c.instructions + c.revisits) * (1 + tree.MaxCap()/8)
	}
	return table
}

func (t *stepTable) at(length int) int {
	if length > longestText {
		return t[len(t)-1] * (length/longestText + 1)
	}
	return t[bits.Len(uint(length))]
}

func instructions(tree *syntax.Regexp) int { return measure(tree, longestText).instructions }

// programBytes counts each class once, since its repetitions share it.
func programBytes(tree *syntax.Regexp, instructions int) int {
	const perProgram, perInstruction = 512, 64
	return perProgram + perInstruction*instructions + treeBytes(tree)
}

func treeBytes(tree *syntax.Regexp) int {
	const perNode, perRune = 128, 4
	size := perNode + perRune*cap(tree.Rune)
	for _, sub := range tree.Sub {
		size += treeBytes(sub)
	}
	return size
}

// A cost describes a part of an expression. Package regexp runs each instruction at most
// once at each position of the text, and only at those positions where it can be reached.
type cost struct {
	// instructions counts those that can be reached, and revisits how often they run
	// beyond once, if the part starts at a single position.
	instructions, revisits int
	// shortest and longest bound the length of what the part matches.
	shortest, longest int
}

var (
	oneCharacter = cost{instructions: 1, shortest: 1, longest: 1}
	noCharacter  = cost{instructions: 1}
)

// measure returns the cost of tree on a text of at most n characters.
func measure(tree *syntax.Regexp, n int) cost {
	switch tree.Op {
	case syntax.OpLiteral:
		return cost{instructions: len(tree.Rune), shortest: len(tree.Rune), longest: len(tree.Rune)}
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return oneCharacter
	case syntax.OpCapture:
		return noCharacter.then(measure(tree.Sub[0], n), n).then(noCharacter, n)
	case syntax.OpConcat:
		var all cost
		for _, sub := range tree.Sub {
			all = all.then(measure(sub, n), n)
		}
		return all
	case syntax.OpAlternate:
		all := measure(tree.Sub[0], n)
		for _, sub := range tree.Sub[1:] {
			all = all.or(measure(sub, n))
		}
		return all
	case syntax.OpQuest:
		return measure(tree.Sub[0], n).repeat(0, 1, n)
	case syntax.OpStar:
		return measure(tree.Sub[0], n).repeat(0, -1, n)
	case syntax.OpPlus:
		return measure(tree.Sub[0], n).repeat(1, -1, n)
	case syntax.OpRepeat:
		return measure(tree.Sub[0], n).repeat(tree.Min, tree.Max, n)
	default:
		return noCharacter
	}
}

// then is c followed by next, which starts at each position where c may end.
func (c cost) then(next cost, n int) cost {
	return cost{
		instructions: c.instructions + next.instructions,
		revisits:     c.revisits + min(next.revisits+next.instructions*(c.longest-c.shortest), next.instructions*n),
		shortest:     c.shortest + next.shortest,
		longest:      c.longest + next.longest,
	}
}

func (c cost) or(other cost) cost {
	return cost{
		instructions: c.instructions + other.instructions + 1,
		revisits:     c.revisits + other.revisits,
		shortest:     min(c.shortest, other.shortest),
		longest:      max(c.longest, other.longest),
	}
}

// repeat is c from least to most times. A negative most is no limit.
func (c cost) repeat(least, most, n int) cost {
	copies, all := most, cost{shortest: least * c.shortest, longest: most * c.longest}
	// starts is at how many more positions the last copy may start.
	starts := max(most-1, 0) * (c.longest - c.shortest)
	if most < 0 {
		copies, starts, all.longest = max(least, 1), n, all.shortest+n
	}
	if c.shortest > 0 {
		copies = min(copies, n/c.shortest+1)
	}
	// This keeps nested repetitions from overflowing.
	all.longest = min(all.longest, all.shortest+n)
	all.instructions = max(copies*(c.instructions+1), 1)
	if most < 0 && least == 0 && c.shortest == 0 {
		all.instructions++ // If x may be empty, x* is compiled as (x+)?.
	}
	all.revisits = min(copies*c.revisits+all.instructions*min(starts, n), all.instructions*n)
	return all
}
