// Package spread tests, under the build tag integration, how the nodes of a real
// cluster share the partitions of sources.
package spread
