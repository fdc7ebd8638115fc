package logs

import "time"

// A cursor marks how far a log has been read, so that it can be opened again with
// no line lost or repeated. A time alone will not do: the API takes whole seconds,
// lines may share a time, and those of stdout and stderr may be out of order.
type cursor struct {
	last   Line
	newest time.Time
	// copies counts, by text, the lines in a row that have had the time of the last.
	copies map[string]int
	// behind is how many copies of the last line a reopened log has yet to repeat.
	behind int
}

// rewind prepares for the log to be opened again, and returns the time to open it
// at. That is zero if no line has been read.
func (c *cursor) rewind() time.Time {
	c.behind = c.copies[c.last.Text]
	if c.behind == 0 {
		return time.Time{}
	}
	return c.last.Time.Add(-time.Second).Truncate(time.Second)
}

// advance takes the log's next line, and reports whether it is new.
func (c *cursor) advance(line Line) bool {
	// A rotation or a restart may have taken the last line away, so a later one also ends the repeats.
	if c.behind > 0 && !line.Time.After(c.newest) {
		if line.Time.Equal(c.last.Time) && line.Text == c.last.Text {
			c.behind--
		}
		return false
	}
	if c.copies == nil || !line.Time.Equal(c.last.Time) {
		c.copies = map[string]int{}
	}
	c.copies[line.Text]++
	c.last, c.behind = line, 0
	if line.Time.After(c.newest) {
		c.newest = line.Time
	}
	return true
}
