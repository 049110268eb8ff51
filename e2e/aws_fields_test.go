package e2e

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
)

func TestAWSFieldsReachTheRequest(t *testing.T) {
	const reservation = "CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId"
	// An empty value means that the parameter is not sent.
	cases := map[string]struct {
		overlay string
		want    map[string]string
	}{
		"basics": {`{"instanceType":"c7g.metal","keyName":"ops","iamInstanceProfile":{"id":"worker"},"subnet":{"id":"subnet-1","filters":null},
			"securityGroups":[{"id":"sg-2","filters":null},{"id":"sg-1"},{"id":"sg-2"}],"deviceIndex":1,"publicIp":true,"networkInterfaceType":"EFA",
			"metadataServiceOptions":{"authentication":"Required"},"cpuOptions":{"confidentialCompute":"AMDEncryptedVirtualizationNestedPaging"}}`,
			map[string]string{
				"ImageId": "ami-0123456789abcdef0", "InstanceType": "c7g.metal", "KeyName": "ops", "IamInstanceProfile.Name": "worker",
				"NetworkInterface.1.SubnetId": "subnet-1", "NetworkInterface.1.DeviceIndex": "1", "NetworkInterface.1.InterfaceType": "efa",
				"NetworkInterface.1.SecurityGroupId.1": "sg-1", "NetworkInterface.1.SecurityGroupId.2": "sg-2", "NetworkInterface.1.SecurityGroupId.3": "",
				"NetworkInterface.1.AssociatePublicIpAddress": "true", "MetadataOptions.HttpTokens": "required", "CpuOptions.AmdSevSnp": "enabled",
				"UserData": base64.StdEncoding.EncodeToString([]byte(sandbox.UserData)), "TagSpecification.2.ResourceType": "volume",
			}},
		"disks": {`{"blockDevices":[{"ebs":{"volumeSize":120,"volumeType":"gp2","iops":100,"kmsKey":{"arn":""},"deleteOnTermination":false}},{"deviceName":"/dev/none"},
			{"deviceName":"/dev/sdb","ebs":{"volumeType":"gp3","iops":4000,"throughputMib":250,"encrypted":true,"kmsKey":{"id":"","arn":"arn:key"}}},
			{"deviceName":"/dev/sdc","ebs":{"volumeType":"gp3","iops":0}}]}`,
			map[string]string{
				"BlockDeviceMapping.1.DeviceName": "/dev/xvda", "BlockDeviceMapping.1.Ebs.VolumeSize": "120", "BlockDeviceMapping.1.Ebs.VolumeType": "gp2",
				"BlockDeviceMapping.1.Ebs.Iops": "", "BlockDeviceMapping.1.Ebs.KmsKeyId": "", "BlockDeviceMapping.1.Ebs.DeleteOnTermination": "true",
				"BlockDeviceMapping.2.DeviceName": "/dev/sdb", "BlockDeviceMapping.2.Ebs.Iops": "4000", "BlockDeviceMapping.2.Ebs.Throughput": "250",
				"BlockDeviceMapping.2.Ebs.Encrypted": "true", "BlockDeviceMapping.2.Ebs.KmsKeyId": "arn:key", "BlockDeviceMapping.3.Ebs.Iops": "",
			}},
		"host": {`{"placement":{"tenancy":"host","host":{"affinity":"DedicatedHost","dedicatedHost":{"id":"h-01234567"}}},"placementGroupName":"racks","placementGroupPartition":3}`,
			map[string]string{
				"Placement.Tenancy": "host", "Placement.Affinity": "host", "Placement.HostId": "h-01234567", "Placement.GroupName": "racks", "Placement.PartitionNumber": "3",
			}},
		"spot": {`{"marketType":"Spot","spotMarketOptions":{"maxPrice":"0.50"}}`, map[string]string{
			"InstanceMarketOptions.MarketType": "spot", "InstanceMarketOptions.SpotOptions.MaxPrice": "0.50",
			"InstanceMarketOptions.SpotOptions.SpotInstanceType": "one-time", "NetworkInterface.1.AssociatePublicIpAddress": "",
		}},
		"on-demand": {`{"marketType":"OnDemand","spotMarketOptions":{},"keyName":""}`, map[string]string{"InstanceMarketOptions.MarketType": "", "KeyName": ""}},
		"block": {`{"marketType":"CapacityBlock","capacityReservationId":"cr-0123456789abcdef0"}`,
			map[string]string{"InstanceMarketOptions.MarketType": "capacity-block", reservation: "cr-0123456789abcdef0"}},
		"wavelength": {`{"placement":{"availabilityZone":"us-east-1-wl1-bos-wlz-1"},"publicIp":true}`,
			map[string]string{"NetworkInterface.1.AssociateCarrierIpAddress": "true", "NetworkInterface.1.AssociatePublicIpAddress": ""}},
		"newest-image": {`{"ami":{"id":null,"filters":[{"name":"name","values":["coreos-*"]}]}}`, map[string]string{"ImageId": "ami-1"}},
	}
	w := shared(t)
	account := w.aws()
	for name, c := range cases {
		spec := w.awsSpecWith(account, c.overlay)
		if spec.AMI.ID == nil {
			for _, id := range []string{"ami-2", "ami-1"} {
				account.AddResources(w.awsSpecWith(account, `{"ami":{"id":"`+id+`","filters":[{"name":"name","values":["coreos-9"]}]},"subnet":{"id":"s-`+id+`","filters":null}}`))
			}
		} else {
			account.AddResources(spec)
		}
		w.machine(name, spec)
	}
	w.all(len(cases), inPhase(running))
	for name, c := range cases {
		got := account.Launch(w.name(name))
		for key, want := range c.want {
			if got.Get(key) != want || got.Has(key) != (want != "") {
				t.Errorf("%s: %s is %q, not %q", name, key, got[key], want)
			}
		}
	}
	w.must(equal("the host's tag", account.Tags("h-01234567")["kubernetes.io/cluster/sandbox"], "shared"))
}

func TestAWSMachineShowsItsInstance(t *testing.T) {
	w := shared(t)
	account := w.aws()
	m := w.machine("a", account.Spec())
	await(w, m, inPhase(running))
	in, tags := account.Instances()[0], account.Tags(m.Name)
	host := "ip-" + strings.ReplaceAll(in.IP, ".", "-")
	w.must(errors.Join(
		equal("the provider ID", *m.Spec.ProviderID, in.ProviderID),
		equal("addresses", fmt.Sprint(m.Status.Addresses),
			fmt.Sprintf("[{InternalIP %s} {InternalDNS %s.ec2.internal} {Hostname %[2]s.ec2.internal} {InternalDNS %[2]s.corp.example}]", in.IP, host)),
		equal("labels", [3]string{m.Labels["machine.openshift.io/region"], m.Labels["machine.openshift.io/zone"], m.Labels["machine.openshift.io/instance-type"]},
			[3]string{"us-east-1", "us-east-1a", "m6i.large"}),
		contains(string(m.Status.ProviderStatus.Raw), `"instanceState":"running"`),
		equal("tags", [3]string{tags["kubernetes.io/cluster/sandbox"], tags["millwright.dev/namespace"], tags["millwright.dev/name"]}, [3]string{"owned", w.ns, m.Name}),
	))
}

func awsTags(n int) string {
	tags := make([]string, n)
	for i := range tags {
		tags[i] = fmt.Sprintf(`{"name":"%03d%s","value":"%s"}`, i, strings.Repeat("é", 124), strings.Repeat("é", 256))
	}
	return `"tags":[` + strings.Join(tags, ",") + `]`
}

func TestAWSSpecThatCannotWorkFailsByName(t *testing.T) {
	w := shared(t)
	account := w.aws()
	for name, size := range map[string]int{"full": 16384, "over": 16385} {
		create(w, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.ns, Name: name}, StringData: map[string]string{"userData": strings.Repeat("x", size)}})
	}
	atTheLimits := w.machine("full", w.awsSpecWith(account, `{"userDataSecret":{"name":"full"},`+awsTags(44)+`}`))
	refusals := map[*machinev1.Machine]string{}
	for _, c := range [][2]string{
		{`"userDataSecret":{"name":"over"}`, "16385 bytes, and EC2's limit is 16384"},
		{awsTags(45), "EC2's limit is 50 tags, of which Millwright sets 6"},
		{`"tags":[{"name":"` + strings.Repeat("k", 128) + `"}]`, "tags[0].name must have from 1 character to EC2's limit of 127"},
		{`"tags":[{"name":"k","value":"` + strings.Repeat("v", 257) + `"}]`, "tags[0].value is over EC2's limit of 256"},
		{`"tags":[{"name":"aws:x"}]`, "may not begin with aws:"},
		{`"subnet":{"filters":[{"name":"tag:Name","values":["a"` + strings.Repeat(`,"a"`, 200) + `]}]}`, "subnet.filters has too many values: EC2's limit is 200"},
		{`"subnet":{"filters":[{"name":"tag:Name","values":["typo"]}]}`, "nothing in us-east-1 matches subnet: tag:Name=typo"},
		{`"securityGroups":[{"filters":[{"name":"tag:Name","values":["typo"]}]}]`, "matches securityGroups: tag:Name=typo"},
		{`"ami":{"id":"ami-404"}`, "InvalidAMIID.NotFound: The image id '[ami-404]' does not exist"},
		{`"keyName":"lost"`, "InvalidKeyPair.NotFound"},
		{`"iamInstanceProfile":{"id":"typo"}`, "Invalid IAM Instance Profile name"},
		{`"loadBalancers":[{"name":"typo","type":"network"}]`, "LoadBalancerNotFound"},
		{`"placement":{"region":"us-east-1.example.com/"}`, "placement.region must be a region"},
		{`"placement":{"host":{"dedicatedHost":{"allocationStrategy":"Dynamic"}}}`, "allocationStrategy Dynamic is not supported"},
		{`"blockDevices":[{"ebs":{}},{"ebs":{}}]`, "blockDevices[1].deviceName is required"},
		{`"marketType":"CapacityBlock"`, "capacityReservationId is required"},
		{`"networkInterfaceType":"efa"`, "networkInterfaceType must be one of"},
	} {
		refusals[w.machine(fmt.Sprint(len(refusals)), w.awsSpecWith(account, "{"+c[0]+"}"))] = c[1]
	}
	for m, text := range refusals {
		await(w, m, failedWith(machinev1.InvalidConfigurationMachineError, text))
		w.delete(m)
	}
	await(w, atTheLimits, inPhase(running))
	w.all(1)
	w.must(made(account, 1))
}

func TestAWSFieldOfTheWrongTypeIsNamedAsItWasWritten(t *testing.T) {
	r, _ := awsRig(shared(t))
	_, err := r.validate(json.RawMessage(`{"placement":{"region":"us-east-1"},"instanceType":5}`))
	r.must(equal("the field", metalFault(err).GetField(), "instanceType"))
}
