package archive

import "io"

const windowBytes = 64 << 10

// A window reads ahead, so that the header, content and trailer of a small entry
// do not cost a system call each. It is for one goroutine.
type window struct {
	r      io.ReaderAt
	offset int64
	held   []byte
}

func newWindow(src *io.SectionReader) *io.SectionReader {
	w := &window{r: src, held: make([]byte, 0, min(src.Size(), windowBytes))}
	return io.NewSectionReader(w, 0, src.Size())
}

func (w *window) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := offset + int64(n)
		if at < w.offset || at >= w.offset+int64(len(w.held)) {
			filled, err := w.r.ReadAt(w.held[:cap(w.held)], at)
			w.offset, w.held = at, w.held[:filled]
			if filled == 0 {
				return n, err
			}
		}
		n += copy(p[n:], w.held[at-w.offset:])
	}
	return n, nil
}
