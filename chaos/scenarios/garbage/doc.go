// Package garbage sends running members calls that make no sense, as a client or
// a member with a bug would. It has only fuzz targets, on the simulated network.
package garbage
