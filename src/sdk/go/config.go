package picket

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	defaultPort    = "7440"
	defaultTimeout = 5 * time.Second
	maxSecretSize  = 4096
)

// Config says how to reach Picket. A zero field is read from the variable named beside it.
type Config struct {
	// Servers is a list, separated by commas, of host:port, [::1]:port or unix:path.
	// PICKET_SERVER; the default is 127.0.0.1:7440.
	Servers string
	// Timeout is how long a call tries for an answer, beyond any wait for a lock.
	// PICKET_SERVER_TIMEOUT; the default is 5 seconds.
	Timeout time.Duration

	User       string // PICKET_USER
	Secret     string // PICKET_SECRET
	SecretFile string // PICKET_SECRET_FILE

	// TLS turns TLS on, as any of the files does. PICKET_TLS=yes is an empty one.
	TLS      *tls.Config
	CAFile   string // PICKET_CA_FILE; the default is the system's authorities
	CertFile string // PICKET_CERT_FILE
	KeyFile  string // PICKET_KEY_FILE

	// Owner labels this client's locks for people. The default is program@host:pid.
	Owner string
}

// settings are a Config that has been completed and checked.
type settings struct {
	servers []string
	timeout time.Duration
	login   string // the AUTH request, if any
	tls     *tls.Config
	owner   string
}

func orEnv(value, variable string) string {
	if value != "" {
		return value
	}
	return os.Getenv(variable)
}

func (c Config) settings() (s settings, err error) {
	if s.servers, err = parseServers(orEnv(c.Servers, "PICKET_SERVER")); err != nil {
		return s, err
	}
	if s.timeout, err = c.timeout(); err != nil {
		return s, err
	}
	if s.login, err = c.login(); err != nil {
		return s, err
	}
	if s.tls, err = c.tlsConfig(); err != nil {
		return s, err
	}
	if s.owner = c.Owner; s.owner == "" {
		s.owner = defaultOwner()
	}
	return s, checkText("the owner", s.owner, maxOwnerSize)
}

func parseServers(list string) ([]string, error) {
	if strings.TrimSpace(list) == "" {
		list = "127.0.0.1"
	}
	var servers []string
	for _, item := range strings.Split(list, ",") {
		server, ok := parseServer(strings.TrimSpace(item))
		if !ok && strings.Contains(list, "@") { // a URL may hold a secret, so it is not repeated
			return nil, errorf(ErrInvalid,
				"bad server: give host:port or unix:path, and a user and a secret separately")
		}
		if !ok {
			return nil, errorf(ErrInvalid, "bad server %q: give host:port or unix:path", item)
		}
		servers = append(servers, server)
	}
	return servers, nil
}

func parseServer(text string) (string, bool) {
	if strings.HasPrefix(text, "unix:") {
		return text, text != "unix:"
	}
	if !strings.Contains(text, ":") || strings.HasSuffix(text, "]") {
		text += ":" + defaultPort
	}
	host, port, err := net.SplitHostPort(text)
	number, portErr := strconv.ParseUint(port, 10, 16)
	return text, err == nil && portErr == nil && number != 0 && host != "" &&
		!strings.ContainsAny(host, " /@")
}

func (c Config) timeout() (time.Duration, error) {
	text := os.Getenv("PICKET_SERVER_TIMEOUT")
	switch {
	case c.Timeout < 0:
		return 0, errorf(ErrInvalid, "the timeout is negative")
	case c.Timeout > 0:
		return c.Timeout, checkUnit(c.Timeout)
	case text == "":
		return defaultTimeout, nil
	}
	spelled := strings.ToLower(strings.TrimSpace(text))
	if _, err := strconv.ParseFloat(spelled, 64); err == nil {
		spelled += "s"
	}
	timeout, err := time.ParseDuration(spelled)
	if err != nil || timeout <= 0 {
		return 0, errorf(ErrInvalid, "PICKET_SERVER_TIMEOUT is %q, not a duration such as 5s", text)
	}
	return timeout, nil
}

func (c Config) login() (string, error) {
	user, secret, file := orEnv(c.User, "PICKET_USER"), c.Secret, c.SecretFile
	if secret == "" && file == "" {
		secret, file = os.Getenv("PICKET_SECRET"), os.Getenv("PICKET_SECRET_FILE")
	}
	switch {
	case user == "" && secret == "" && file == "":
		return "", nil
	case user == "":
		return "", errorf(ErrInvalid, "a secret needs a user")
	case (secret == "") == (file == ""):
		return "", errorf(ErrInvalid, "a user needs either a secret or a secret file")
	case file != "":
		content, err := os.ReadFile(file)
		if err != nil {
			return "", errorf(ErrInvalid, "cannot read the secret: %v", err)
		}
		secret = strings.TrimRight(strings.TrimPrefix(string(content), "\ufeff"), "\r\n")
	}
	if secret == "" || len(secret) > maxSecretSize || strings.ContainsAny(secret, "\x00\r\n") {
		return "", errorf(ErrInvalid, "a secret is one line of 1 to %d bytes", maxSecretSize)
	}
	return "AUTH " + quote(user) + " " + quote(secret), checkText("the user", user, maxNameSize)
}

func (c Config) tlsConfig() (*tls.Config, error) {
	ca := orEnv(c.CAFile, "PICKET_CA_FILE")
	cert, key := orEnv(c.CertFile, "PICKET_CERT_FILE"), orEnv(c.KeyFile, "PICKET_KEY_FILE")
	config := c.TLS.Clone()
	if config == nil {
		switch text := os.Getenv("PICKET_TLS"); strings.ToLower(text) {
		case "yes", "true", "on", "1":
		case "no", "false", "off", "0", "":
			if ca == "" && cert == "" && key == "" {
				return nil, nil
			}
		default:
			return nil, errorf(ErrInvalid, "PICKET_TLS is %q, not yes or no", text)
		}
		config = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return nil, errorf(ErrInvalid, "cannot read the authority: %v", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errorf(ErrInvalid, "%s holds no certificate", ca)
		}
	}
	if (cert == "") != (key == "") {
		return nil, errorf(ErrInvalid, "give both a certificate and its key, or neither")
	}
	if cert != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, errorf(ErrInvalid, "cannot use the certificate %s: %v", cert, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func defaultOwner() string {
	host, _ := os.Hostname()
	owner := fmt.Sprintf("%.48s@%.64s:%d", filepath.Base(os.Args[0]), host, os.Getpid())
	if len(owner) > maxOwnerSize {
		owner = owner[len(owner)-maxOwnerSize:]
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == unicode.ReplacementChar {
			return '?'
		}
		return r
	}, owner)
}
