package rig

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Kubernetes is a control plane without machines: an API server, and the controllers of
// StatefulSets and disruption budgets. Nothing schedules or runs its pods.
type Kubernetes struct {
	CertFile, KeyFile string // of the API server, self-signed

	api, controllers       *Service
	kubectl, config, token string
	client                 *http.Client
}

// StartKubernetes starts one that keeps its objects in etcd.
func StartKubernetes(etcd *Service) (*Kubernetes, error) {
	k := &Kubernetes{token: rand.Text()}
	if err := k.start(etcd); err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

const kubeconfig = `{"apiVersion": "v1", "kind": "Config", "current-context": "c",
 "clusters": [{"name": "c", "cluster": {"server": "https://%s", "certificate-authority": %q}}],
 "users": [{"name": "admin", "user": {"token": %q}}], "contexts": [{"name": "c", "context": {"cluster": "c", "user": "admin"}}]}`

func (k *Kubernetes) start(etcd *Service) (err error) {
	if k.kubectl, err = find("kubectl", "kubernetes"); err != nil {
		return err
	}
	if k.api, err = newService("kube-apiserver", "kubernetes"); err != nil {
		return err
	}
	if k.controllers, err = newService("kube-controller-manager", "kubernetes"); err != nil {
		return err
	}
	file := func(name string) string { return filepath.Join(k.api.dir, name) }
	k.CertFile, k.KeyFile, k.config = file("apiserver.crt"), file("apiserver.key"), file("kubeconfig")
	signer, err := signingKey()
	if err := errors.Join(err, os.WriteFile(file("signer.key"), signer, 0o600),
		os.WriteFile(file("tokens"), []byte(k.token+",admin,admin,system:masters\n"), 0o600),
		os.WriteFile(k.config, fmt.Appendf(nil, kubeconfig, k.api.Address, k.CertFile, k.token), 0o600)); err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(k.api.Address)
	k.api.args = []string{
		"--etcd-servers=http://" + etcd.Address, "--bind-address=" + loopback, "--advertise-address=" + loopback, "--secure-port=" + port,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24", "--cert-dir=" + k.api.dir,
		"--token-auth-file=" + file("tokens"), "--anonymous-auth=false", "--service-account-issuer=https://" + k.api.Address,
		"--service-account-key-file=" + file("signer.key"), "--service-account-signing-key-file=" + file("signer.key"),
	}
	k.api.probe = k.probe
	if err := k.api.Start(); err != nil {
		return err
	}
	k.controllers.args = []string{"--kubeconfig=" + k.config, "--secure-port=0", "--leader-elect=false", "--controllers=statefulset,disruption,serviceaccount"}
	k.controllers.probe = func(ctx context.Context) error {
		_, err := k.Request(ctx, http.MethodGet, "/api/v1/namespaces/default/serviceaccounts/default", "")
		return err
	}
	return k.controllers.Start()
}

func signingKey() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), err
}

func (k *Kubernetes) probe(ctx context.Context) error {
	chain, err := os.ReadFile(k.CertFile) // which the server makes
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(chain)
	k.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
	if _, err = k.Request(ctx, http.MethodGet, "/readyz", ""); err != nil {
		k.client.CloseIdleConnections()
	}
	return err
}

// Request sends JSON to the API as an administrator. A PATCH is a merge patch.
func (k *Kubernetes) Request(ctx context.Context, method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "https://"+k.api.Address+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+k.token)
	if request.Header.Set("Content-Type", "application/json"); method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := k.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return answer, err
}

// Kubectl runs that program on some input, and returns its output.
func (k *Kubernetes) Kubectl(ctx context.Context, input string, args ...string) (string, error) {
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, k.kubectl, args...)
	cmd.Env, cmd.Stdin, cmd.Stderr = []string{"HOME=" + k.api.dir, "KUBECONFIG=" + k.config}, strings.NewReader(input), &complaints
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, &complaints)
	}
	return string(output), err
}

// Close kills the servers, and removes their files.
func (k *Kubernetes) Close() {
	for _, s := range []*Service{k.controllers, k.api} {
		if s != nil {
			s.Close()
		}
	}
}
