package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/millwright-dev/millwright/e2e/internal/armsim"
	"github.com/millwright-dev/millwright/e2e/internal/binaries"
)

// azureSpec is the account's spec with some YAML laid over it.
func (w *world) azureSpec(account *armsim.Account, overlay string) *machinev1.AzureMachineProviderSpec {
	w.Helper()
	spec := account.ProviderSpec()
	w.must(yaml.UnmarshalStrict([]byte(overlay), spec))
	return spec
}

func (w *world) azureUserData(name, text string) {
	w.Helper()
	create(w, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.ns, Name: name}, StringData: map[string]string{"userData": text}})
}

func TestAzureFieldsReachTheRequests(t *testing.T) {
	w := shared(t)
	account := w.azure()
	w.azureUserData("hello", "#cloud-config\n")
	for i, c := range []struct {
		overlay string
		want    []string
	}{{`
location: westus2
resourceGroup: compute
networkResourceGroup: network
vnet: v
subnet: s-dual
zone: "2"
publicIP: true
acceleratedNetworking: true
securityGroup: nsg
applicationSecurityGroups: [asg]
publicLoadBalancer: outer
internalLoadBalancer: inner
natRule: 0
`, []string{
		`"location":"westus2"`, `/resourceGroups/compute/providers/Microsoft.Compute/virtualMachines/`, `"zones":["2"]`,
		`/resourceGroups/network/providers/Microsoft.Network/virtualNetworks/v/subnets/s-dual"`, `"name":"pipConfig-v6"`,
		`"publicIPAllocationMethod":"Static"`, `"publicIPAddress":{"id":`, `"enableAcceleratedNetworking":true`,
		`/networkSecurityGroups/nsg"`, `/applicationSecurityGroups/asg"`, `/outer/inboundNatRules/ssh"`,
		`/outer/backendAddressPools/pool"`, `/inner/backendAddressPools/pool"`, `/inner/backendAddressPools/pool-v6"`,
	}}, {`
vmSize: Standard_E8s_v5
zone: ""
availabilitySet: mine
managedIdentity: worker
userDataSecret: {name: hello}
sshPublicKey: c3NoLXJzYSBBQUFB
tags: {team: a}
image: {resourceID: "", publisher: p, offer: o, sku: s, version: latest, type: MarketplaceWithPlan}
osDisk: {diskSizeGB: 99, cachingType: ReadWrite, managedDisk: {storageAccountType: Standard_LRS, diskEncryptionSet: {id: /os-set}}}
dataDisks:
- {nameSuffix: d, lun: 7, diskSizeGB: 16, cachingType: None, deletionPolicy: Detach, managedDisk: {storageAccountType: UltraSSD_LRS, diskEncryptionSet: {id: /data-set}}}
securityProfile: {encryptionAtHost: true, settings: {securityType: TrustedLaunch, trustedLaunch: {uefiSettings: {secureBoot: Enabled}}}}
diagnostics: {boot: {storageAccountType: CustomerManaged, customerManaged: {storageAccountURI: "https://logs.example/"}}}
`, []string{
		`"vmSize":"Standard_E8s_v5"`, `/availabilitySets/mine"`, `/userAssignedIdentities/worker":{}`, `"keyData":"ssh-rsa AAAA"`,
		`"customData":"` + base64.StdEncoding.EncodeToString([]byte("#cloud-config\n")) + `"`, `"team":"a"`, `"kubernetes.io_cluster.sandbox":"owned"`,
		`"imageReference":{"offer":"o","publisher":"p","sku":"s","version":"latest"}`, `"plan":{"name":"s","product":"o","publisher":"p"}`,
		`"caching":"ReadWrite"`, `"diskSizeGB":99`, `{"diskEncryptionSet":{"id":"/os-set"},"storageAccountType":"Standard_LRS"}`,
		`"caching":"None","createOption":"Empty","deleteOption":"Detach","diskSizeGB":16,"lun":7`,
		`{"diskEncryptionSet":{"id":"/data-set"},"storageAccountType":"UltraSSD_LRS"}`, `"ultraSSDEnabled":true`,
		`{"encryptionAtHost":true,"securityType":"TrustedLaunch","uefiSettings":{"secureBootEnabled":true,"vTpmEnabled":false}}`,
		`"bootDiagnostics":{"enabled":true,"storageUri":"https://logs.example/"}`,
	}}, {`
spotVMOptions: {maxPrice: "0.07"}
ultraSSDCapability: Disabled
capacityReservationGroupID: /reserved
diagnostics: {boot: {storageAccountType: AzureManaged}}
osDisk:
  diskSettings: {ephemeralStorageLocation: Local}
  managedDisk: {securityProfile: {securityEncryptionType: VMGuestStateOnly, diskEncryptionSet: {id: /guest-set}}}
securityProfile: {settings: {securityType: ConfidentialVM, confidentialVM: {uefiSettings: {virtualizedTrustedPlatformModule: Enabled}}}}
`, []string{
		`"priority":"Spot"`, `"evictionPolicy":"Delete"`, `"maxPrice":0.07}`, `"ultraSSDEnabled":false`, `"capacityReservationGroup":{"id":"/reserved"}`,
		`"bootDiagnostics":{"enabled":true}`, `"diffDiskSettings":{"option":"Local"}`, `"caching":"ReadOnly"`,
		`{"diskEncryptionSet":{"id":"/guest-set"},"securityEncryptionType":"VMGuestStateOnly"}`,
		`{"securityType":"ConfidentialVM","uefiSettings":{"secureBootEnabled":false,"vTpmEnabled":true}}`,
	}}} {
		spec := w.azureSpec(account, c.overlay)
		account.AddResources(spec)
		m := w.machine(fmt.Sprint(i), spec)
		await(w, m, inPhase(running))
		var sent strings.Builder
		for _, r := range armPuts(account, m.Name) {
			fmt.Fprintf(&sent, "%s %s\n", r.Path, r.Body)
		}
		for _, want := range c.want {
			w.must(contains(sent.String(), want))
		}
	}
}

func TestAzureBadInputIsRefusedBeforeAnythingIsMade(t *testing.T) {
	w := shared(t)
	account := w.azure()
	w.azureUserData("large", strings.Repeat("x", 65536))
	var tags []string
	for i := range 46 {
		tags = append(tags, fmt.Sprintf("k%d: v", i))
	}
	machines := map[*machinev1.Machine]string{}
	for _, c := range [][2]string{
		{`userDataSecret: {name: large}`, "65536 bytes, and Azure's limit is 65535"},
		{`tags: {` + strings.Join(tags, ", ") + `}`, "46 entries, and the limit is 45"},
		{`tags: {k: ` + strings.Repeat("v", 257) + `}`, "limit of 256 characters"},
		{`tags: {` + strings.Repeat("k", 513) + `: v}`, "limit of 512 characters"},
		{`tags: {a/b: v}`, `the key "a/b"`},
		{`tags: {team: a, Team: b}`, "the same to Azure"},
		{`osDisk: {osType: Windows}`, `osDisk.osType "Windows" is not supported`},
		{`subnet: ../other`, `subnet "../other" is not an Azure name`},
		{`resourceGroup: ".."`, `resourceGroup ".." is not an Azure name`},
		{`subnet: missing`, "subnets/missing not found"},
		{`securityGroup: missing`, "InvalidResourceReference"},
		{`sshPublicKey: ssh-rsa AAAA`, "sshPublicKey must be a public key in base64"},
		{`dataDisks: [{nameSuffix: d, diskSizeGB: 4}]`, "dataDisks[0].deletionPolicy"},
	} {
		machines[w.machine(fmt.Sprint(len(machines)), w.azureSpec(account, c[0]))] = c[1]
	}
	for m, want := range machines {
		await(w, m, azureInvalid(want))
	}
	w.must(armHolds(account))
	for m := range machines {
		w.remove(m)
	}
}

func TestAzureNumbersOutOfRangeAreRefused(t *testing.T) {
	r, account := azureRig(shared(t))
	r.rejects(r.azureSpec(account, `osDisk: {diskSizeGB: -128}`), invalidConfig, "osDisk.diskSizeGB")
	r.rejects(json.RawMessage(`{"spotVMOptions":{"maxPrice":"1e-999999999"}}`), invalidConfig, "spotVMOptions.maxPrice")

	// With no address that it can serve, it ends either way.
	out, _ := exec.CommandContext(t.Context(), filepath.Join(binaries.MustDir(t), "millwright-actuator-azure"), "--listen", "nowhere", "--settle-time", "-1m").CombinedOutput()
	r.must(contains(string(out), "--settle-time must not be negative"))
}
