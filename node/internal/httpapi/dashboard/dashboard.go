package dashboard

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"io/fs"
	"strings"
	"sync"
)

var (
	//go:embed dashboard.html
	dashboardHTML string
	//go:embed base.css
	baseStyle string
	//go:embed dashboard.css
	dashboardStyle string
	//go:embed script/*.js
	scripts embed.FS
)

// A Document is a page, with the Content-Security-Policy to send it under.
type Document struct {
	HTML   []byte
	Policy string
}

const basePolicy = "default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// Page returns the dashboard. Its scripts are joined into one module, so they
// share their top-level names.
var Page = sync.OnceValue(func() Document {
	var script strings.Builder
	names, _ := fs.Glob(scripts, "script/*.js") // embedded files are always there
	for _, name := range names {
		text, _ := scripts.ReadFile(name)
		script.Write(text)
	}
	script.WriteString("start();\n")
	style := baseStyle + dashboardStyle
	return Document{
		HTML: []byte(strings.NewReplacer("/* style */", style, "/* script */", script.String()).Replace(dashboardHTML)),
		Policy: basePolicy + "; connect-src 'self'; require-trusted-types-for 'script'" +
			"; style-src " + hashSource(style) + "; script-src " + hashSource(script.String()),
	}
})

// hashSource names inline text in a policy. Browsers hash it after they have
// made its line ends uniform.
func hashSource(text string) string {
	sum := sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
