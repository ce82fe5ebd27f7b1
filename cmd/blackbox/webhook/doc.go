// Package webhook tests the webhook sink of the real binary, under the build tag integration.
package webhook
