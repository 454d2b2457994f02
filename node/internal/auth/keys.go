package auth

import (
	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/grant"
)

// Gate returns a handler that gives handle the requests that p allows, and
// refuses the rest.
func (p Pass) Gate(handle func([]link.Request)) func([]link.Request) {
	if p.root {
		return handle
	}
	return func(requests []link.Request) {
		allowed := requests[:0]
		for i := range requests {
			need, f := needOf(requests[i].Method, requests[i].Body)
			if f == nil {
				f = p.Spend(need)
			}
			if f != nil {
				requests[i].Reply(nil, f)
			} else {
				allowed = append(allowed, requests[i])
			}
		}
		if len(allowed) > 0 {
			handle(allowed)
		}
	}
}

// needOf reads a request with the decoder that the coordinator will use, so
// that no crafted message can name one key here and another there. Decoding
// copies neither key nor value.
func needOf(method wire.Method, body []byte) (need grant.Need, f *wire.Failure) {
	var err error
	switch method {
	case wire.MethodGet:
		var q wire.GetRequest
		err = q.UnmarshalVTUnsafe(body)
		need = grant.OnKeys(grant.Read, q.Bucket, q.Key)
	case wire.MethodScan:
		var q wire.ScanRequest
		err = q.UnmarshalVTUnsafe(body)
		need = grant.OnKeys(grant.Read, q.Bucket, q.Prefix)
	case wire.MethodPut:
		var q wire.PutRequest
		err = q.UnmarshalVTUnsafe(body)
		need = grant.OnKeys(toWrite(q.Version, q.Condition), q.Bucket, q.Key)
	case wire.MethodDelete:
		var q wire.DeleteRequest
		err = q.UnmarshalVTUnsafe(body)
		need = grant.OnKeys(toWrite(q.Version, q.Condition), q.Bucket, q.Key)
	case wire.MethodIncr:
		var q wire.IncrRequest
		err = q.UnmarshalVTUnsafe(body)
		need = grant.OnKeys(grant.Read|grant.Write, q.Bucket, q.Key)
	}
	if err != nil {
		return need, wire.Malformed(err)
	}
	return need, nil
}

// toWrite returns the rights for a write. One with a version is answered with
// the key's values, and one with a condition tells of them.
func toWrite(version *string, condition *wire.Condition) grant.Rights {
	if version != nil || condition != nil {
		return grant.Read | grant.Write
	}
	return grant.Write
}
