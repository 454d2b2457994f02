// Package rebalance plays one member's part in a change of layout: it takes its
// share, fills, finishes the change, hands over, drops and departs. It also
// deletes the records of dropped buckets.
//
// The member works out its duties from its newest config and its disk alone.
// It keeps nothing else, so it may crash anywhere and may skip versions.
//
// The invariants:
//
//   - A fill counts for one layout, and only until the member next loses data.
//   - A change is finished only once every owner in the next tables has filled
//     from every settled owner that is not lost.
//   - A record is dropped only once every present owner has synced it or a
//     successor, and only while the tables are those under which that was so.
package rebalance
