package grant

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var (
	buckets  = []string{"default", "a", "ab"}
	prefixes = []string{"", "x", "y", "xx", "xy", "\xff"}
)

func anyGrant(t *rapid.T) *Grant {
	return rapid.Custom(func(t *rapid.T) *Grant {
		g := &Grant{Name: "t", Rights: Rights(rapid.IntRange(1, 15).Draw(t, "rights"))}
		g.Buckets = append(g.Buckets, rapid.SliceOfN(rapid.SampledFrom(buckets), 0, 2).Draw(t, "buckets")...)
		g.Prefix = append(g.Prefix, rapid.SampledFrom(append([]string{"", "", ""}, prefixes...)).Draw(t, "prefix")...)
		return g
	}).Filter(func(g *Grant) bool { return g.Check() == nil }).Draw(t, "grant")
}

// reaches is the oracle: whether g has one right to one key.
func reaches(g *Grant, right, bucket, key string) bool {
	names := g.Rights.Names()
	return (slices.Contains(names, right) || slices.Contains(names, "admin")) &&
		(g.Buckets == nil || slices.Contains(g.Buckets, bucket)) && strings.HasPrefix(key, string(g.Prefix))
}

func TestANeedIsMetExactlyIfEveryKeyThatItTouchesIsInReach(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := anyGrant(t)
		all := func(r Rights, buckets []string, prefix string) bool {
			for _, right := range r.Names() {
				for _, bucket := range buckets {
					for _, rest := range prefixes {
						if !reaches(g, right, bucket, prefix+rest) {
							return false
						}
					}
				}
			}
			return true
		}
		for r := Read; r < 2*Admin; r++ {
			if f := g.Refusal(OnCluster(r)); (f == nil) != all(r, buckets, "") {
				t.Fatalf("%v on the cluster: %v", r, f)
			}
			for _, prefix := range prefixes {
				for named, bucket := range map[string]string{"": "default", "default": "default", "a": "a", "ab": "ab"} {
					if f := g.Refusal(OnKeys(r, named, []byte(prefix))); (f == nil) != all(r, []string{bucket}, prefix) {
						t.Fatalf("%v on %q in %q: %v", r, prefix, named, f)
					}
				}
			}
		}
		for _, bucket := range buckets {
			if f := g.Refusal(Seeing(bucket)); (f == nil) != (g.Buckets == nil || slices.Contains(g.Buckets, bucket)) {
				t.Fatalf("seeing %q: %v", bucket, f)
			}
		}
		if g.Refusal(Need{}) == nil || g.Refusal(Anyone()) != nil {
			t.Fatal("the zero need passed, or that of anyone did not")
		}
	})
}

func TestAGrantSurvivesJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, back := anyGrant(t), new(Grant)
		b, _ := json.Marshal(g)
		if err := json.Unmarshal(b, back); err != nil || !reflect.DeepEqual(g, back) {
			t.Fatalf("%s came back as %+v, %v", b, back, err)
		}
	})
}

func TestAMisleadingScopeIsRefused(t *testing.T) {
	for want, g := range map[string]Grant{
		"at least one right":   {},
		"cannot have a prefix": {Rights: Admin, Prefix: []byte("x")},
		"the whole cluster":    {Rights: Status | Read, Buckets: []string{"a"}},
		"name is empty":        {Rights: Read, Buckets: []string{""}},
		"at most 64":           {Rights: Read, Buckets: slices.Repeat([]string{"a"}, MaxBuckets+1)},
		"the limit is 1024":    {Rights: Read, Prefix: make([]byte, 1025)},
	} {
		if err := g.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
