// Package dashboard makes the pages that a browser sees: the dashboard, and a
// plain view of any of the API's documents.
//
// A page is one reply with its script and style inside it, and its policy names
// those by their hashes. So it fetches nothing but the API, and no other script
// can run in it, not even one that is stored in the cluster and so has its origin.
// The scripts build elements and set their text; the policy forbids parsing HTML.
package dashboard
