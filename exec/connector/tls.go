package connector

import (
	"crypto/tls"
	"crypto/x509"
	"os"

	"freshet/sql"
	"freshet/sql/option"
)

// TLS is the options that say whom to trust, and which certificate to show.
type TLS struct{ ca, certificate, key pem }

// pem is text that is given in place, or as a file.
type pem struct{ text, path string }

// ReadTLS reads tls_ca, tls_cert and tls_key, each also with _file.
func ReadTLS(options *option.Reader) TLS {
	read := func(name, alias string) pem {
		return pem{
			options.String(options.Spelling(name, "properties.ssl."+alias+".pem"), ""),
			options.String(options.Spelling(name+"_file", "properties.ssl."+alias+".location"), ""),
		}
	}
	return TLS{read("tls_ca", "ca"), read("tls_cert", "certificate"), read("tls_key", "key")}
}

// Given reports whether any of the options is.
func (t TLS) Given() bool { return t != TLS{} }

// Config reads the files. Without tls_ca it trusts the machine's authorities.
func (t TLS) Config(env Env) (*tls.Config, error) {
	var texts [3][]byte
	for i, given := range []pem{t.ca, t.certificate, t.key} {
		if texts[i] = []byte(given.text); given.path == "" {
			continue
		}
		path, err := env.Resolve(given.path)
		if err != nil {
			return nil, err
		}
		if texts[i], err = os.ReadFile(path); err != nil {
			return nil, FileError(err)
		}
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.ca != (pem{}) {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(texts[0]) {
			return nil, sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "tls_ca holds no certificate in PEM form")
		}
	}
	if t.certificate != (pem{}) || t.key != (pem{}) {
		pair, err := tls.X509KeyPair(texts[1], texts[2])
		if err != nil {
			return nil, sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "tls_cert and tls_key are no pair in PEM form: %v", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
