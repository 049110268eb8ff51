package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/millwright-dev/millwright/controller/api/v1alpha1"
	"github.com/millwright-dev/millwright/e2e/internal/ec2sim"
)

// awsMachineWith makes a Machine with a credentials Secret of its own.
func (w *world) awsMachineWith(account *ec2sim.Account, name string, secret map[string]string) *machinev1.Machine {
	w.Helper()
	create(w, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.ns, Name: name}, StringData: secret})
	spec := account.ProviderSpec()
	spec.CredentialsSecret.Name = name
	return w.machine(name, spec)
}

func awsKeys(account *ec2sim.Account) (id, key string) {
	data := account.Credentials()
	return string(data["aws_access_key_id"]), string(data["aws_secret_access_key"])
}

func TestAWSEveryFormOfCredentialsWorks(t *testing.T) {
	w := shared(t)
	account := w.aws()
	id, key := awsKeys(account)
	role, token := account.WebIdentity()
	file := filepath.Join(t.TempDir(), "token")
	w.must(os.WriteFile(file, []byte(token+"\n"), 0o600))

	w.awsMachineWith(account, "keys", map[string]string{"aws_access_key_id": id + "\n", "aws_secret_access_key": key + "\r\n"})
	w.awsMachineWith(account, "ini", map[string]string{
		"aws_access_key_id": "outranked", "aws_secret_access_key": "outranked",
		"credentials": "\ufeff# ours\r\n[default]\r\naws_access_key_id=" + id + "\r\naws_secret_access_key = " + key + " ; new\r\n\r\n[other]\r\nregion = x\r\n",
	})
	w.awsMachineWith(account, "role", map[string]string{
		"credentials": "[default]\nsts_regional_endpoints = regional\nrole_arn = " + role + "\nweb_identity_token_file = " + file,
	})
	w.all(3, inPhase(running))
	w.must(equal("log lines with the key", len(w.logLines(key)), 0))
}

func TestAWSSecretRunsNoCommandAndChoosesNoEndpoint(t *testing.T) {
	w := shared(t)
	account := w.aws()
	id, key := awsKeys(account)
	role, _ := account.WebIdentity()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the Secret's endpoint was called") }))
	defer elsewhere.Close()
	dir := t.TempDir()
	keys := "[default]\naws_access_key_id = " + id + "\naws_secret_access_key = " + key + "\n"
	for n, c := range [][2]string{
		{"[default]\ncredential_process = /bin/mkdir " + dir + "/ran", "sets credential_process, which is not allowed"},
		{keys + "endpoint_url = " + elsewhere.URL, "sets endpoint_url, which is not allowed"},
		{"[default]\n" + key, "line 2 of"},
		{"[default]\n", "needs either aws_access_key_id"},
		{"[default]\nrole_arn = " + role + "\nweb_identity_token_file = " + dir, "is not a file of 1 to 20000 bytes"},
		{"[default]\nrole_arn = " + role + "\nweb_identity_token_file = " + os.TempDir() + "/../no-such-token", "--token-file-dir"},
		{keys + "aws_secret_access_key = wrong", "SignatureDoesNotMatch"},
	} {
		m := w.awsMachineWith(account, fmt.Sprint("s", n), map[string]string{"credentials": c[0]})
		await(w, m, inPhase(provisioning), showing(c[1]))
	}
	_, err := os.Stat(dir + "/ran")
	w.must(expect(os.IsNotExist(err), "the Secret's command ran"))
	w.must(made(account, 0))
}

func TestAWSAmbientIdentityNeedsItsFlag(t *testing.T) {
	w := shared(t)
	account := w.EC2.NewAccount()
	id, key := awsKeys(account)
	machineOn := func(name string, flags ...string) *machinev1.Machine {
		kind := w.name(name)
		p := w.NewProcess("millwright-actuator-aws", append(flags, "--listen", w.Socket(kind))...)
		p.Env = append(w.EC2.Env(), "AWS_ACCESS_KEY_ID="+id, "AWS_SECRET_ACCESS_KEY="+key)
		w.must(p.Start())
		w.must(w.AwaitSocket(t.Context(), w.Socket(kind)))
		w.must(w.Register(t.Context(), kind, v1alpha1.ActuatorSpec{Endpoint: w.Socket(kind), ProviderSpecKinds: []string{kind}}))
		spec := account.ProviderSpec()
		spec.Kind, spec.CredentialsSecret = kind, nil
		return w.machine(name, spec)
	}
	await(w, machineOn("strict"), showing("aws-cloud-credentials"))
	w.must(equal("calls", account.Stats().Calls, 0))
	await(w, machineOn("ambient", "--allow-ambient-credentials"), inPhase(running))
}
