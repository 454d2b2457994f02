// Package admin answers operators: status, inspect and repair. Each has a part
// that one member does of itself, and a part that asks all the members for theirs.
package admin
