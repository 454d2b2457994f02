package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// replaceHidden returns text with each character that a terminal would not
// show as itself, bar those in keep, and each stray byte, put through escape.
func replaceHidden(text, keep string, escape func(raw string) string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		stray := r == utf8.RuneError && size == 1
		if raw := text[:size]; stray || !unicode.IsGraphic(r) && !strings.ContainsRune(keep, r) {
			out.WriteString(escape(raw))
		} else {
			out.WriteString(raw)
		}
		text = text[size:]
	}
	return out.String()
}

func goEscape(raw string) string { return strings.Trim(strconv.Quote(raw), `"`) }

// safeText escapes all but the line breaks and tabs.
func safeText(text string) string { return replaceHidden(text, "\n\t", goEscape) }

// safeLine escapes those too.
func safeLine(text string) string { return replaceHidden(text, "", goEscape) }

// safeJSON gives JSON with the same meaning. Encoders leave DEL, the C1
// controls and the marks that reverse text as they are.
func safeJSON(text string) string {
	return replaceHidden(text, "\n\t", func(raw string) (escaped string) {
		for _, unit := range utf16.Encode([]rune(raw)) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	})
}

// listedKey is key as one line that stands for no other key: itself if that is
// plain, or else quoted as in Go.
func listedKey(key string) string {
	if strings.HasPrefix(key, `"`) || safeLine(key) != key {
		return strconv.QuoteToGraphic(key)
	}
	return key
}

// shellLine quotes words so that they can be pasted into bash or zsh.
func shellLine(words []string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:,@+", r)
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		switch {
		case word != "" && !strings.ContainsFunc(word, special):
		case safeLine(word) == word:
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		default:
			word = "$'" + replaceHidden(strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(word), "", hexEscape) + "'"
		}
		quoted[i] = word
	}
	return strings.Join(quoted, " ")
}

func hexEscape(raw string) (escaped string) {
	for _, b := range []byte(raw) {
		escaped += fmt.Sprintf(`\x%02x`, b)
	}
	return escaped
}

// preview shows the start of a value on one line.
func preview(value []byte) string {
	const shownBytes = 200
	if len(value) <= shownBytes {
		return strconv.QuoteToGraphic(string(value))
	}
	return fmt.Sprintf("%s... (%s)", strconv.QuoteToGraphic(string(value[:shownBytes])), size(int64(len(value))))
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// shortDuration is "30m" where Go says "30m0s".
func shortDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// counted is "1 key" or "2,000 keys".
func counted[N int | int64 | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}
