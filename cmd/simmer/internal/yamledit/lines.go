package yamledit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// An editor writes a merged tree by copying the lines of whatever has not changed.
type editor struct {
	layout
	// lines are the old document's, with their endings.
	lines []string
}

// An entry is a mapping's key and value, or a sequence's item with no key.
type entry struct{ key, value *yaml.Node }

func entries(node *yaml.Node) []entry {
	var all []entry
	for i := 0; i < len(node.Content); i++ {
		if node.Kind == yaml.MappingNode {
			all = append(all, entry{node.Content[i], node.Content[i+1]})
			i++
		} else {
			all = append(all, entry{value: node.Content[i]})
		}
	}
	return all
}

func (e entry) first() *yaml.Node {
	if e.key != nil {
		return e.key
	}
	return e.value
}

// edit returns what takes the place of lines[from:to], which hold the collection
// old. It fails if that is not laid out an entry to a line, or is reordered.
func (e *editor) edit(old, merged *yaml.Node, from, to int) (lines []string, ok bool) {
	if old.Kind != merged.Kind || old.Style&yaml.FlowStyle != 0 || len(old.Content) == 0 || len(merged.Content) == 0 {
		return nil, false
	}
	before := entries(old)
	starts, indent := e.locate(before, from, to)
	if starts == nil {
		return nil, false
	}
	// The first entry may share its line with the dash of an enclosing sequence.
	lead := e.lines[starts[0]][:indent]
	lines = slices.Clone(e.lines[from:starts[0]])
	firstLine := len(lines)

	// The lines before copied, and the entries before next, have been dealt with.
	copied, next := starts[0], 0
	skipTo := func(i int) {
		for ; next <= i; next++ {
			lines = append(lines, e.lines[copied:starts[next]]...) // Comments outlive their entry.
			if next < len(before) {
				copied = e.end(before[next].value, starts[next], starts[next+1])
			}
		}
	}
	for _, after := range entries(merged) {
		if after.first().Line == 0 {
			lines = append(lines, e.render(after, indent)...)
			continue
		}
		i := slices.IndexFunc(before[next:], func(old entry) bool {
			return old.first().Line == after.first().Line && old.first().Column == after.first().Column
		})
		if i < 0 {
			return nil, false
		}
		i += next
		skipTo(i)
		changed := e.editEntry(before[i], after, starts[i], copied, indent)
		if i == 0 {
			setLead(changed, strings.Repeat(" ", indent))
		}
		lines = append(lines, changed...)
	}
	skipTo(len(before))
	setLead(lines[firstLine:], lead)
	return lines, true
}

// setLead overwrites the start of the first line that holds data.
func setLead(lines []string, lead string) {
	if i := slices.IndexFunc(lines, func(line string) bool { return !isFiller(line) }); i >= 0 {
		lines[i] = lead + lines[i][min(len(lead), len(lines[i])):]
	}
}

func (e *editor) editEntry(before, after entry, from, to, indent int) []string {
	if before == after {
		return slices.Clone(e.lines[from:to])
	}
	if before.key == after.key {
		if lines, ok := e.edit(before.value, after.value, from, to); ok {
			return lines
		}
	}
	return e.render(e.withinLines(after, from, to), indent)
}

// locate returns the line on which each entry starts, followed by to, and their indentation.
func (e *editor) locate(all []entry, from, to int) (starts []int, indent int) {
	for i, each := range all {
		line, column := each.first().Line-1, each.first().Column-1
		if line < from || line >= to || column > len(e.lines[line]) {
			return nil, 0
		}
		lead := e.lines[line][:column]
		if each.key == nil {
			column = strings.LastIndexByte(lead, '-')
		}
		if column < 0 || strings.Trim(lead, "- ") != "" || i > 0 && column != indent {
			return nil, 0
		}
		starts, indent, from = append(starts, line), column, line+1
	}
	return append(starts, to), indent
}

// end returns the line after an entry's own, before the comments and blank lines that follow it.
func (e *editor) end(value *yaml.Node, start, limit int) int {
	for len(value.Content) > 0 {
		value = value.Content[len(value.Content)-1]
	}
	own := start + 1
	// A block scalar's lines may look like either.
	if value.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 && value.Value != "" {
		depth := 0
		for i := value.Line; i < limit; i++ {
			if strings.TrimSpace(e.lines[i]) == "" {
				if strings.HasSuffix(value.Value, "\n\n") {
					own = i + 1
				}
				continue
			}
			if depth == 0 {
				depth = indentation(e.lines[i])
			}
			if indentation(e.lines[i]) < depth {
				break
			}
			own = i + 1
		}
	}
	for limit > own && isFiller(e.lines[limit-1]) {
		limit--
	}
	return limit
}

// withinLines drops from an entry the comments that stand outside lines[from:to], and so are copied.
func (e *editor) withinLines(whole entry, from, to int) entry {
	outside := &merger{text: strings.Join(slices.Concat(e.lines[:from], e.lines[to:]), "")}
	inside := &merger{text: strings.Join(e.lines[from:to], "")}
	var strip func(node *yaml.Node) *yaml.Node
	strip = func(node *yaml.Node) *yaml.Node {
		if node == nil {
			return nil
		}
		stripped := *node
		for _, comment := range []*string{&stripped.HeadComment, &stripped.FootComment} {
			var kept []string
			for line := range strings.Lines(*comment) {
				line = strings.TrimSpace(line)
				if line != "" && (outside.isNew(line) || !inside.isNew(line)) {
					kept = append(kept, line)
				}
			}
			*comment = strings.Join(kept, "\n")
		}
		stripped.Content = nil
		for _, child := range node.Content {
			stripped.Content = append(stripped.Content, strip(child))
		}
		return &stripped
	}
	return entry{strip(whole.key), strip(whole.value)}
}

// render returns an entry's lines. If they are wrong, the check of the whole result notices.
func (e *editor) render(one entry, indent int) []string {
	parent := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{one.key, one.value}}
	if one.key == nil {
		parent = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{one.value}}
	}
	text, _ := e.encode(parent)
	var lines []string
	for line := range strings.Lines(text) {
		if line != e.newline {
			line = strings.Repeat(" ", indent) + line
		}
		lines = append(lines, line)
	}
	return lines
}

func isFiller(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

func indentation(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
