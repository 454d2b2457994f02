package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// The chart's geometry, in pixels. Its axis is logarithmic, so that twice as good
// and half as good are bars of the same length. A bar ends at the axis's end.
const (
	chartWidth, chartTop, lineHeight = 900, 76, 20
	axisLeft, doubling               = 270, 80
	leastRatio, mostRatio            = 0.25, 8.0
)

func chartX(ratio float64) float64 {
	return axisLeft + doubling*math.Log2(min(max(ratio, leastRatio), mostRatio)/leastRatio)
}

// A bar is incomplete if some system could not finish a round of its case.
type bar struct {
	row
	incomplete bool
}

// strongestPeers has a bar for each case: the row of etcd or NATS KV, whichever did
// better. Its ratio is zero if there is nothing to compare.
func strongestPeers(rows []row) (best []bar) {
	for _, r := range rows {
		if len(best) == 0 || best[len(best)-1].benchCase != r.benchCase {
			best = append(best, bar{row: row{benchCase: r.benchCase}})
		}
		last := &best[len(best)-1]
		if (r.system == "etcd" || r.system == "nats") && r.merit() > last.merit() {
			last.row = r
		}
		last.incomplete = last.incomplete || len(r.failures) > 0
	}
	return best
}

// chart draws Shoal's ratio to the better of etcd and NATS KV, as SVG.
func chart(rows []row) string {
	peers := strongestPeers(rows)
	bottom := chartTop + lineHeight*len(peers)
	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12" fill="#222">`, chartWidth, bottom+30)
	draw(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	draw(`<text x="16" y="24" font-size="16" font-weight="bold">Shoal against the better of etcd and NATS KV</text>`)
	draw(`<text x="16" y="43" fill="#555">Ratio of medians, in requests per second unless another figure is named. Right of 1x Shoal is better. A * marks a failed round.</text>`)
	for i, r := range peers {
		y := chartTop + lineHeight*i
		if i > 0 && r.Suite != peers[i-1].Suite {
			draw(`<path d="M16 %dH%d" stroke="#ddd"/>`, y, chartWidth-16)
		}
		draw(`<text x="%d" y="%d" text-anchor="end">%s</text>`, axisLeft-10, y+14, html.EscapeString(r.String()))
		label := "no result"
		if r.ratio > 0 {
			label = r.ratioText() + " vs " + r.system
			if r.incomplete {
				label += " *"
			}
			from, to := chartX(min(r.ratio, 1)), chartX(max(r.ratio, 1))
			draw(`<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"/>`, from, y+3, to-from, lineHeight-6, barColour(r.ratio))
		}
		draw(`<text x="%.0f" y="%d">%s</text>`, chartX(mostRatio)+10, y+14, html.EscapeString(label))
	}
	for ratio := leastRatio; ratio <= mostRatio; ratio *= 2 {
		stroke := `stroke="#000" stroke-opacity="0.12"`
		switch ratio {
		case 1:
			stroke = `stroke="#222"`
		case 2:
			stroke = `stroke="#222" stroke-dasharray="4 3"`
		}
		draw(`<path d="M%.0f %dV%d" %s/>`, chartX(ratio), chartTop-4, bottom+4, stroke)
		for _, y := range []int{chartTop - 9, bottom + 18} {
			draw(`<text x="%.0f" y="%d" text-anchor="middle">%gx</text>`, chartX(ratio), y, ratio)
		}
	}
	draw(`</svg>`)
	return svg.String()
}

func barColour(ratio float64) string {
	switch {
	case ratio < 1:
		return "#d55e00"
	case ratio < 2:
		return "#8fbfe0"
	}
	return "#0b6cad"
}
