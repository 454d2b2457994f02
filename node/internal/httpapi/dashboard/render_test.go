package dashboard

import (
	"strings"
	"testing"
)

func TestOnlyOwnPathsBecomeLinks(t *testing.T) {
	for link, want := range map[string]bool{
		`/v1/kv?a=1`: true, `javascript:alert(1)`: false, `//other.example`: false, `/\\other.example`: false, `/\t/other.example`: false,
	} {
		page, err := Render("<title>", []byte(`{"rows": [{"<b>": "<i>"}, {"links": {"target": "`+link+`"}}], "more": [[], 1, null]}`))
		if err != nil {
			t.Fatal(err)
		}
		html := string(page.HTML)
		if strings.Contains(html, ">target</a>") != want || strings.Contains(html, "<b>") || !strings.Contains(html, "<td><bdi>&lt;i&gt;</bdi>") {
			t.Errorf("with the link %s: %s", link, html)
		}
	}
}
