// Package backups holds only tests: of what a backup and a restore promise, on
// whole clusters that run on fake time, under load and with faults.
package backups
