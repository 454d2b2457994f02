package bulk

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// maxBlankLines is twice the rows of a spreadsheet, all of which may be saved.
const maxBlankLines = 2 << 20

var (
	errTooLong = errors.New("the line is too long")
	errNotUTF8 = errors.New("the text is not UTF-8; save the file as UTF-8, or name its encoding, as in --encoding windows-1252")
)

// A lineReader reads numbered lines of bounded length. bufio.Scanner would
// search a long line from its start after every read.
type lineReader struct {
	r         *bufio.Reader
	mostBlank int // lines in a row
	// fits is told of each piece that is about to join text.
	fits func(text, piece []byte) bool
	// text is the current line with its line end, or several after extend, and
	// last the number of the last of them.
	text []byte
	last int
}

// next moves to the next line that has a character which is not in blank.
func (l *lineReader) next(blank string) error {
	for range l.mostBlank {
		l.text = l.text[:0]
		if err := l.extend(); err != nil || len(bytes.TrimLeft(l.text, blank)) > 0 {
			return err
		}
	}
	return fmt.Errorf("there are %d blank lines in a row; remove them", l.mostBlank)
}

// extend adds a line to l.text, or returns io.EOF.
func (l *lineReader) extend() error {
	l.last++
	for start := len(l.text); ; {
		piece, err := l.r.ReadSlice('\n')
		if !l.fits(l.text, piece) {
			return errTooLong
		}
		if len(piece) > cap(l.text)-len(l.text) {
			// append grows by a quarter, and would leave five times the line as garbage.
			l.text = append(make([]byte, 0, 2*len(l.text)+len(piece)), l.text...)
		}
		switch l.text = append(l.text, piece...); {
		case errors.Is(err, io.EOF) && len(l.text) > start:
			return nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
}

// endsLinesWithCR reports whether text is as Excel for the Mac saves it. Another
// program may have added lines since, with other ends.
func endsLinesWithCR(text []byte) bool {
	end := bytes.IndexAny(text, "\r\n")
	if end < 0 || bytes.HasPrefix(bytes.TrimLeft(text[end:], "\r"), []byte("\n")) {
		return false
	}
	mayBeInCell := bytes.Count(text[:end], []byte(`"`))%2 == 1
	return !mayBeInCell || !bytes.Contains(text, []byte("\r\n"))
}

// A crReader turns each CR, or CRLF, into LF.
type crReader struct {
	r       io.Reader
	afterCR bool
}

func (c *crReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	return len(c.convert(p[:n])), err
}

// convert works in place.
func (c *crReader) convert(text []byte) []byte {
	out := text[:0]
	for _, b := range text {
		if b == '\r' {
			out = append(out, '\n')
		} else if b != '\n' || !c.afterCR {
			out = append(out, b)
		}
		c.afterCR = b == '\r'
	}
	return out
}
