// Package seeds has only tests. They run the standard workload under the nemesis
// with every fault, and check every promise.
//
// A fixed set of seeds runs by default. SHOAL_SEEDS names one seed or a range,
// such as 17 or 1-1000.
package seeds
