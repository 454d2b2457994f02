// Package addwins is a set for values that several writers change at once.
//
// The obvious merge of two sets, their union, brings back whatever only one of
// them removed. In a [Set], a removal cancels exactly the adds that it has seen.
// So an item is in a merge if some add of it was seen by no removal.
//
//	type Cart struct{ Items addwins.Set[string] }
//
//	carts := client.Typed(b, func(a, b Cart) Cart { return Cart{a.Items.Merge(b.Items)} })
//
// Each add gets a random tag, and a removal retires the item's tags. Writers
// have no identity and no counter, so a change that is dropped, repeated on a
// newer value or stored twice does no harm.
//
// A stored set has one tag for each concurrent add of each item, and its last
// [Memory] retired tags, at about 12 bytes each. An add is never lost. A removal
// is forgotten once that many others, which it had not seen, are stored with it;
// if only then a sibling arrives that still has the item, the item comes back.
// The same goes for all of a set's removals when its key is deleted or expires.
package addwins
