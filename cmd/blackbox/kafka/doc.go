// Package kafka tests the Kafka connectors of the real binary, under the build
// tag integration. The brokers are franz-go's kfake, in the test's process, and
// the real kcat client stands for other programs.
package kafka
