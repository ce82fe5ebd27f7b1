// Package kubernetes tests docs/deploy/kubernetes against a real API server and real
// controllers, with the build tag integration. The test stands in for the kubelet: it runs
// each pod's command as a plain process, and reports what the pod's probes answer.
package kubernetes
