// Shoal runs the members of a Shoal cluster, and is its command-line client.
//
// This package owns flags, printing and exit statuses; the work is done by
// packages node, client and client/bulk. Results go to standard output and all
// else to standard error. Text that users stored is escaped before it reaches
// a terminal, and cannot add a line to a listing.
package main
