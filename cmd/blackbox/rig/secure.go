package rig

import "syscall"

// AddTLS restarts an etcd with a second address. There it shows a self-signed
// certificate, and wants the same of its clients.
func (s *Service) AddTLS(certificate, key string) (address string, err error) {
	s.Stop(syscall.SIGTERM)
	address = freeAddress()
	s.args = append(s.args, "--listen-client-urls=http://"+s.Address+",https://"+address,
		"--cert-file="+certificate, "--key-file="+key, "--trusted-ca-file="+certificate, "--client-cert-auth")
	return address, s.Start()
}
