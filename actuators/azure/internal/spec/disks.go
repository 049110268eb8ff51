package spec

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/millwright-dev/millwright/actuators/sdk"
	"github.com/millwright-dev/millwright/actuators/sdk/field"
)

const maxDiskName = 80

func (p *Plan) setOSDisk() sdk.Error {
	given := p.Spec.OSDisk
	if given.OSType != "" && !strings.EqualFold(given.OSType, "Linux") {
		return field.Invalid("osDisk.osType", "%q is not supported: only Linux is", given.OSType)
	}
	if given.DiskSizeGB < 0 {
		return field.Invalid("osDisk.diskSizeGB", "must not be negative")
	}
	disk := &armcompute.OSDisk{
		Name: new(p.site.OSDisk()), OSType: new(armcompute.OperatingSystemTypesLinux),
		CreateOption: new(armcompute.DiskCreateOptionTypesFromImage), DeleteOption: new(armcompute.DiskDeleteOptionTypesDelete),
		DiskSizeGB: field.UnlessZero(given.DiskSizeGB), Caching: field.UnlessZero(armcompute.CachingTypes(given.CachingType)),
		ManagedDisk: managedDisk(given.ManagedDisk.StorageAccountType, given.ManagedDisk.DiskEncryptionSet),
	}
	p.VM.Properties.StorageProfile.OSDisk = disk
	if security := given.ManagedDisk.SecurityProfile; security != (machinev1.VMDiskSecurityProfile{}) {
		disk.ManagedDisk.SecurityProfile = &armcompute.VMDiskSecurityProfile{
			SecurityEncryptionType: field.UnlessZero(armcompute.SecurityEncryptionTypes(security.SecurityEncryptionType)),
			DiskEncryptionSet:      encryptionSet(&security.DiskEncryptionSet),
		}
	}
	if given.DiskSettings.EphemeralStorageLocation != "" {
		if cmp.Or(given.CachingType, "ReadOnly") != "ReadOnly" {
			return field.Invalid("osDisk.cachingType", "must be ReadOnly for an ephemeral disk")
		}
		disk.Caching = new(armcompute.CachingTypesReadOnly)
		disk.DiffDiskSettings = &armcompute.DiffDiskSettings{Option: new(armcompute.DiffDiskOptionsLocal)}
	}
	return field.OneOf("osDisk.diskSettings.ephemeralStorageLocation", given.DiskSettings.EphemeralStorageLocation, "Local")
}

func (p *Plan) setDataDisks() sdk.Error {
	storage, ultra := p.VM.Properties.StorageProfile, p.Spec.UltraSSDCapability
	names, luns := map[string]bool{"osdisk": true}, map[int32]bool{}
	for i, given := range p.Spec.DataDisks {
		path, name := fmt.Sprintf("dataDisks[%d].", i), p.site.DataDisk(given.NameSuffix)
		if err := CheckName(path+"nameSuffix", given.NameSuffix); err != nil {
			return err
		}
		isUltra := given.ManagedDisk.StorageAccountType == machinev1.StorageAccountUltraSSDLRS
		switch {
		case len(name) > maxDiskName:
			return field.Invalid(path+"nameSuffix", "makes the name %q, which is over Azure's limit of %d characters", name, maxDiskName)
		case names[strings.ToLower(given.NameSuffix)]:
			return field.Invalid(path+"nameSuffix", "%q names another disk too", given.NameSuffix)
		case luns[given.Lun] || given.Lun < 0 || given.Lun > 63:
			return field.Invalid(path+"lun", "must be unique, and from 0 to 63")
		case given.DiskSizeGB < 4:
			return field.Invalid(path+"diskSizeGB", "must be at least 4")
		case given.DeletionPolicy != machinev1.DiskDeletionPolicyTypeDelete && given.DeletionPolicy != machinev1.DiskDeletionPolicyTypeDetach:
			return field.Invalid(path+"deletionPolicy", "must be Delete or Detach")
		case isUltra && ultra == machinev1.AzureUltraSSDCapabilityDisabled:
			return field.Invalid("ultraSSDCapability", "is Disabled, but dataDisks[%d] is an Ultra disk", i)
		case isUltra:
			ultra = cmp.Or(ultra, machinev1.AzureUltraSSDCapabilityEnabled)
		}
		names[strings.ToLower(given.NameSuffix)], luns[given.Lun] = true, true
		storage.DataDisks = append(storage.DataDisks, &armcompute.DataDisk{
			Name: &name, Lun: &given.Lun, DiskSizeGB: &given.DiskSizeGB, Caching: field.UnlessZero(armcompute.CachingTypes(given.CachingType)),
			CreateOption: new(armcompute.DiskCreateOptionTypesEmpty), DeleteOption: new(armcompute.DiskDeleteOptionTypes(given.DeletionPolicy)),
			ManagedDisk: managedDisk(string(cmp.Or(given.ManagedDisk.StorageAccountType, machinev1.StorageAccountPremiumLRS)), given.ManagedDisk.DiskEncryptionSet),
		})
	}
	if ultra != "" {
		p.VM.Properties.AdditionalCapabilities = &armcompute.AdditionalCapabilities{UltraSSDEnabled: new(ultra == machinev1.AzureUltraSSDCapabilityEnabled)}
	}
	return field.OneOf("ultraSSDCapability", ultra, machinev1.AzureUltraSSDCapabilityEnabled, machinev1.AzureUltraSSDCapabilityDisabled)
}

func managedDisk(storageType string, set *machinev1.DiskEncryptionSetParameters) *armcompute.ManagedDiskParameters {
	return &armcompute.ManagedDiskParameters{
		StorageAccountType: field.UnlessZero(armcompute.StorageAccountTypes(storageType)), DiskEncryptionSet: encryptionSet(set),
	}
}

func encryptionSet(set *machinev1.DiskEncryptionSetParameters) *armcompute.DiskEncryptionSetParameters {
	if set == nil || set.ID == "" {
		return nil
	}
	return &armcompute.DiskEncryptionSetParameters{ID: &set.ID}
}
