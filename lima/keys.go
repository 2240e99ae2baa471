package lima

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"os"

	"golang.org/x/crypto/ssh"

	"example.com/rd/config/store"
)

// sshKeys are the user's and the guest's. The guest is given them anew at each boot, so a lost one can simply be replaced.
//
// They and the key exchange use P-256, which OpenSSH leaves to OpenSSL's assembly.
type sshKeys struct {
	user, host ssh.Signer
}

// login logs in to the guest, and to no other server that has taken its port.
func (k sshKeys) login() *ssh.ClientConfig {
	return &ssh.ClientConfig{
		Config:          ssh.Config{KeyExchanges: []string{ssh.KeyExchangeECDHP256}},
		User:            guestUser,
		Auth:            []ssh.AuthMethod{ssh.PublicKeys(k.user)},
		HostKeyCallback: ssh.FixedHostKey(k.host.PublicKey()),
	}
}

func (k sshKeys) fingerprint() string {
	return ssh.FingerprintSHA256(k.user.PublicKey()) + " " + ssh.FingerprintSHA256(k.host.PublicKey())
}

func (i *Instance) ensureKeys() (keys sshKeys, err error) {
	for _, dir := range []string{i.paths.LimaHome, i.paths.Keys()} {
		if err := i.paths.MakePrivate(dir); err != nil {
			return sshKeys{}, err
		}
	}
	if keys.user, err = ensureKey(i.paths.UserKey()); err != nil {
		return sshKeys{}, err
	}
	if keys.host, err = ensureKey(i.paths.HostKey()); err != nil {
		return sshKeys{}, err
	}
	public := ssh.MarshalAuthorizedKey(keys.user.PublicKey())
	if have, _ := os.ReadFile(i.paths.UserKey() + ".pub"); !bytes.Equal(have, public) {
		err = store.WriteFile(i.paths.UserKey()+".pub", public)
	}
	return keys, err
}

func ensureKey(path string) (ssh.Signer, error) {
	if signer, ok := readKey(path); ok {
		return signer, os.Chmod(path, 0o600)
	}
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, "rd")
	if err != nil {
		return nil, err
	}
	if err := store.WriteFile(path, pem.EncodeToMemory(block)); err != nil {
		return nil, err
	}
	return ssh.NewSignerFromKey(private)
}

// readKey also signs with the key, as one with a changed byte can still parse.
func readKey(path string) (ssh.Signer, bool) {
	data, _ := os.ReadFile(path) // what cannot be read does not parse
	signer, err := ssh.ParsePrivateKey(data)
	if err != nil || signer.PublicKey().Type() != ssh.KeyAlgoECDSA256 {
		return nil, false
	}
	// OpenSSH checks the other copies of the public key in the file, and wants the last newline.
	block, _ := pem.Decode(data)
	public := signer.PublicKey().Marshal()
	if bytes.Count(block.Bytes, public) != 2 || !bytes.Equal(pem.EncodeToMemory(block), data) {
		return nil, false
	}
	signature, err := signer.Sign(rand.Reader, data)
	return signer, err == nil && signer.PublicKey().Verify(data, signature) == nil
}
