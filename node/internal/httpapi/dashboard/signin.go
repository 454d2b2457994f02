package dashboard

import (
	"bytes"
	_ "embed"
	"html/template"
	"strings"
	"sync"
)

//go:embed signin.html
var signInHTML string

var signInTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("signin").Parse(signInHTML))
})

// SignIn returns the page that asks for a token, or else offers to sign out. It
// is the only one that may send a form.
func SignIn(signedIn bool, complaint string) Document {
	var html bytes.Buffer
	_ = signInTemplate().Execute(&html, struct { // no text can make it fail
		SignedIn  bool
		Complaint string
		Style     template.CSS
	}{signedIn, complaint, template.CSS(baseStyle)})
	return Document{html.Bytes(), strings.Replace(basePolicy, "form-action 'none'", "form-action 'self'", 1) + "; style-src " + hashSource(baseStyle)}
}
