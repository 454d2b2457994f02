package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
)

// params is a request's query. What was not given is zero.
type params struct {
	given url.Values

	level          client.Level
	count          int
	sloppy, noSync bool
	ttlMs          *int64
	timeout        time.Duration
	incr           int64
	seconds        int

	key, prefix, after string
	limit              int
	countKeys          bool
}

func (p *params) parse(query string, o *operation) *problem {
	if query == "" {
		return nil
	}
	var err error
	if p.given, err = url.ParseQuery(query); err != nil {
		return invalid("the query is malformed: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(p.given)) {
		values := p.given[name]
		switch {
		case !slices.Contains(o.params, name):
			return invalid("there is no parameter %.40q here; this %s takes %s", name, o.method, cmp.Or(strings.Join(o.params, ", "), "none"))
		case len(values) > 1 && !slices.Contains(expressionParams, name):
			return invalid("the parameter %s is given %d times", name, len(values))
		}
		if err := p.set(name, values[0]); err != nil {
			return invalid("%s=%.40q: %v", name, values[0], err)
		}
	}
	return nil
}

func (p *params) set(name, text string) (err error) {
	switch name {
	case "key":
		p.key = text
	case "prefix":
		p.prefix = text
	case "after":
		p.after = text
	case "limit":
		if text != "" { // as a form sends it when left blank
			p.limit, err = parseCount(text, wire.MaxPageEntries)
		}
	case "seconds":
		p.seconds, err = parseCount(text, int(maxTimeout.Seconds()))
	case "level":
		if p.level, err = client.ParseLevel(text); err != nil {
			return errors.New("use any, one, quorum or all")
		}
	case "r", "w":
		p.count, err = parseCount(text, ring.MaxN)
	case "sloppy":
		p.sloppy, err = parseSwitch(text)
	case "count":
		p.countKeys, err = parseSwitch(text)
	case "nosync":
		p.noSync, err = parseSwitch(text)
	case "incr":
		if p.incr, err = strconv.ParseInt(text, 10, 64); err != nil {
			return errors.New("give a whole number of up to 64 bits, such as 1 or -5")
		}
	case "ttl":
		ttl, err := time.ParseDuration(text)
		if err != nil || ttl < 0 || ttl > wire.MaxTTL {
			return errors.New("give a time with its unit, such as 90s or 24h, of up to 100 years; or 0 for none")
		}
		// Rounding down would turn the shortest into none.
		p.ttlMs = new(wire.TTLMs(ttl))
	case "timeout":
		if p.timeout, err = time.ParseDuration(text); err != nil || p.timeout <= 0 || p.timeout > maxTimeout {
			return fmt.Errorf("give a time with its unit, such as 500ms, above 0 and up to %v", maxTimeout)
		}
	}
	return err
}

func parseCount(text string, most int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		return 0, fmt.Errorf("give a number from 1 to %d", most)
	}
	return n, nil
}

// parseSwitch takes a bare name, as in "?sloppy", for true.
func parseSwitch(text string) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(text, "true"))
	if err != nil {
		return false, errors.New("use true or false")
	}
	return on, nil
}

// consistency returns nil for the default. An exact count replaces the level's.
func (p *params) consistency() *wire.Consistency {
	if p.level == client.Quorum && p.count == 0 && !p.sloppy {
		return nil
	}
	c := &wire.Consistency{Count: uint32(p.count), Sloppy: p.sloppy || p.level == client.Any}
	switch p.level {
	case client.One, client.Any:
		c.Level = wire.Level_ONE
	case client.All:
		c.Level = wire.Level_ALL
	}
	return c
}
