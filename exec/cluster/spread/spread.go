// Package spread has the nodes of a cluster read the partitions of its sources.
package spread

// Node is one that can read.
type Node struct {
	Name, Address string
	Workers       int
}
