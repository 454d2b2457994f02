package report

import (
	"fmt"
	"time"
)

// The chart's measures, in SVG units.
const (
	chartWidth          = 1160
	plotLeft, plotRight = 90, 1024
	labelGap            = 10
)

// A chart is shapes on one time axis, laid out from the top down.
type chart struct {
	Width, Height float64
	// Back is drawn first, then Boxes, Shapes and Texts.
	Back, Boxes []box
	Shapes      []shape
	Texts       []text

	end time.Duration // of the axis
}

type box struct {
	Class, Tip string
	X, Y, W, H float64
}

type shape struct{ Class, Path string }

type text struct {
	Class, Words string
	X, Y         float64
}

func (c *chart) x(t time.Duration) float64 {
	return plotLeft + (plotRight-plotLeft)*float64(min(t, c.end))/float64(c.end)
}

// during returns a box from one time to another, wide enough to see.
func (c *chart) during(class string, from, to time.Duration, y, height float64) box {
	const leastWidth = 2
	return box{Class: class, X: c.x(from), Y: y, W: max(c.x(to)-c.x(from), leastWidth), H: height}
}

func (c *chart) write(class string, x, y float64, words string) {
	c.Texts = append(c.Texts, text{Class: class, Words: words, X: x, Y: y})
}

func (c *chart) rule(y float64) {
	c.Shapes = append(c.Shapes, shape{"rule", fmt.Sprintf("M%d %.1fH%d", plotLeft, y, plotRight)})
}

// A legendEntry explains one colour.
type legendEntry struct{ class, words string }

// section begins a panel, with its legend on the right.
func (c *chart) section(title string, legend ...legendEntry) {
	const height, swatch, letterWidth = 36, 10, 6.2
	c.Back = append(c.Back, box{Class: "paper", Y: c.Height + 8, W: chartWidth, H: height - 12})
	y := c.Height + height/2 + 3
	c.write("title", 0, y, title)
	x := float64(plotRight)
	for i := len(legend) - 1; i >= 0; i-- {
		x -= letterWidth*float64(len(legend[i].words)) + 3*swatch
		c.Boxes = append(c.Boxes, box{Class: legend[i].class, X: x + swatch, Y: y - swatch/2, W: swatch, H: swatch})
		c.write("note", x+2.4*swatch, y, legend[i].words)
	}
	c.Height += height
}

// lane takes the next row, with a name on its left and a sum on its right, and
// returns its top.
func (c *chart) lane(height float64, name, sum string) (top float64) {
	const gap = 4
	top = c.Height
	c.write("name", plotLeft-labelGap, top+height/2, name)
	c.write("sum", plotRight+labelGap, top+height/2, sum)
	c.Height += height + gap
	return top
}

// step returns the least round duration of which at most count cover the axis.
func (c *chart) step(count int) time.Duration {
	for _, seconds := range []float64{0.5, 1, 2, 3, 5, 10, 15, 30, 60, 120, 300, 600} {
		if step := time.Duration(seconds * float64(time.Second)); step*time.Duration(count) >= c.end {
			return step
		}
	}
	return (c.end/time.Duration(count) + time.Hour).Truncate(time.Hour / 2)
}

// axis labels the time below what has been drawn.
func (c *chart) axis() {
	const maxTicks, height = 14, 18
	for t, step := time.Duration(0), max(c.step(maxTicks), time.Second); t <= c.end; t += step {
		c.Shapes = append(c.Shapes, shape{"tick", fmt.Sprintf("M%.1f %.1fv4", c.x(t), c.Height-4)})
		c.write("time", c.x(t), c.Height+height/2, fmt.Sprintf("%d:%02d", t/time.Minute, t%time.Minute/time.Second))
	}
	c.Height += height
}
