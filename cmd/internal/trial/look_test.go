package trial

import (
	"testing"
	"time"

	"github.com/shoal/shoal/client/wire"
)

func TestOwnersDifferOnlyInLiveValues(t *testing.T) {
	now := time.UnixMilli(1000)
	var (
		tea       = &wire.Copy_Version{Value: []byte("tea")}
		milk      = &wire.Copy_Version{Value: []byte("milk"), ExpiresMs: 1001}
		expired   = &wire.Copy_Version{Value: []byte("eggs"), ExpiresMs: 1000}
		empty     = &wire.Copy_Version{}
		tombstone = &wire.Copy_Version{Tombstone: true}
	)
	for name, c := range map[string]struct {
		held copies
		want bool
	}{
		"siblings in any order":  {copies{"a": {tea, milk}, "b": {milk, tea}}, false},
		"a value written twice":  {copies{"a": {tea, tea}, "b": {tea}}, false},
		"a purge under way":      {copies{"a": {tombstone}, "b": {expired}, "c": nil}, false},
		"a missing sibling":      {copies{"a": {tea, milk}, "b": {tea, milk}, "c": {tea}}, true},
		"a delete not passed on": {copies{"a": {tombstone}, "b": {tea}}, true},
		"an empty value":         {copies{"a": {empty}, "b": nil}, true},
	} {
		if got := differ(c.held.live(now)); got != c.want {
			t.Errorf("%s: differ is %t", name, got)
		}
	}
}
