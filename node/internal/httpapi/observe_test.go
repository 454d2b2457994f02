package httpapi_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
)

func TestMetricsAreEachMembersOwnAndNameNoKey(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		must(t, c.Client(0).CreateBucket(t.Context(), "small", client.BucketConfig{MaxBytes: 20}))
		first := at(t, c, 0)
		first.do("PUT /v1/kv/small/secret?level=all", "four").want(http.StatusNoContent)
		first.do("PUT /v1/kv/small/secret2", "four").wantError(http.StatusInsufficientStorage, "quota", "quota of 20 B")
		first.get("/v1/kv").want(http.StatusOK, `"max_bytes": 20`)
		c.Stop(2)
		time.Sleep(10 * time.Second)

		scrape := first.get("/metrics").want(http.StatusOK, "\nshoal_ready 1\n", "\nshoal_members 3\n", "\nshoal_members_unreachable 1\n", "\ngo_goroutines ",
			`shoal_requests_total{method="put",outcome="ok"} 1`, `shoal_requests_total{method="put",outcome="quota"} 1`,
			`shoal_request_duration_seconds_bucket{method="put",le="10"} 2`, `shoal_request_duration_seconds_count{method="put"} 2`,
			`shoal_bucket_bytes{bucket="small"} 10`, `shoal_bucket_quota_used_bytes{bucket="small"} 10`, `shoal_bucket_quota_bytes{bucket="small"} 20`)
		if strings.Contains(scrape.body, "secret") {
			t.Error("the metrics name a key")
		}
		at(t, c, 1).get("/metrics").want(http.StatusOK, `shoal_member_info{member="n1"} 1`, `shoal_requests_total{method="put",outcome="ok"} 0`)

		// Tokens have metrics only on a node with a key.
		names := regexp.MustCompile(`\bshoal_[a-z_]+`)
		for _, page := range []string{"monitoring.md", "deploy/alerts.yaml"} {
			text, err := os.ReadFile("../../../docs/" + page)
			must(t, err)
			for _, name := range names.FindAllString(string(text), -1) {
				if !strings.HasPrefix(name, "shoal_token_") && !regexp.MustCompile(`\n`+name+`[ {_]`).MatchString(scrape.body) {
					t.Errorf("%s has %s, which is no metric", page, name)
				}
			}
		}
	})
}

func TestProfilesAreServedButNotOnTheDefaultMux(t *testing.T) {
	n := startNode(t, "a")
	c := callerOf(t, n)
	c.get("/metrics").want(http.StatusOK, "\nshoal_ready 0\n")
	_, err := node.Init(t.Context(), []string{n.Addr()}, node.InitOptions{})
	must(t, err)
	for path, sample := range map[string]string{"profile?seconds=1": "nanoseconds", "heap": "inuse_space", "allocs": "alloc_space", "goroutine": "httpapi.(*Server).handle"} {
		unzipped, err := gzip.NewReader(strings.NewReader(c.get("/debug/pprof/" + path).want(http.StatusOK).body))
		must(t, err)
		if profile, err := io.ReadAll(unzipped); err != nil || !strings.Contains(string(profile), sample) {
			t.Errorf("%s lacks %q: %v", path, sample, err)
		}
	}
	c.get("/debug/pprof/profile?seconds=61").wantError(http.StatusBadRequest, "invalid", "1 to 60")
	q, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "/debug/pprof/heap", nil)
	must(t, err)
	if _, pattern := http.DefaultServeMux.Handler(q); pattern != "" {
		t.Errorf("a program that embeds a node would serve %s to anyone", pattern)
	}
}
