package azure

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"k8s.io/utils/ptr"

	"github.com/millwright-dev/millwright/actuators/azure/internal/spec"
	"github.com/millwright-dev/millwright/actuators/sdk"
	"github.com/millwright-dev/millwright/actuators/sdk/field"
)

// latest is a version only to a VM's PUT. A read of it fails.
const latest = "latest"

// CheckMarketplaceImage fails unless a location has a publisher's image.
func (c *Client) CheckMarketplaceImage(ctx context.Context, location string, image *armcompute.ImageReference) sdk.Error {
	publisher, offer, sku, version := *image.Publisher, *image.Offer, *image.SKU, *image.Version
	if err := cmp.Or(spec.CheckName("image.publisher", publisher), spec.CheckName("image.offer", offer),
		spec.CheckName("image.sku", sku), spec.CheckName("image.version", version)); err != nil {
		return err
	}
	var failure error
	var none bool
	if strings.EqualFold(version, latest) {
		var list armcompute.VirtualMachineImagesClientListResponse
		list, failure = c.marketplace.List(ctx, location, publisher, offer, sku, &armcompute.VirtualMachineImagesClientListOptions{Top: new(int32(1))})
		none = failure == nil && len(list.VirtualMachineImageResourceArray) == 0
	} else {
		_, failure = c.marketplace.Get(ctx, location, publisher, offer, sku, version, nil)
	}
	err := Classify(failure)
	if none || err != nil && err.Reason() == "NotFound" { // Azure's words do not name the image.
		return sdk.InvalidConfig("PlatformImageNotFound", "the image %s:%s:%s:%s is not available in %s", publisher, offer, sku, version, location).WithField("image")
	}
	return err
}

// CheckImage fails unless a managed or gallery image exists in a location.
func (c *Client) CheckImage(ctx context.Context, location, id string) sdk.Error {
	const field = "image.resourceID"
	parsed, failure := arm.ParseResourceID(id)
	if failure != nil || parsed.ResourceGroupName == "" {
		return notAnImage(id)
	}
	for segment := range strings.SplitSeq(strings.Trim(id, "/"), "/") {
		if err := spec.CheckName(field, segment); err != nil {
			return err
		}
	}
	locations, failure := c.imageLocations(ctx, parsed)
	if failure == nil && !slices.ContainsFunc(locations, func(l *string) bool { return spec.Location(ptr.Deref(l, "")) == location }) {
		return sdk.InvalidConfig("ImageNotFound", "the image %s is not available in %s", id, location).WithField(field)
	}
	return Classify(failure)
}

func notAnImage(id string) sdk.Error {
	return field.Invalid("image.resourceID", "leads to %.300q, which is neither a managed image nor a gallery's", id)
}

func (c *Client) imageLocations(ctx context.Context, id *arm.ResourceID) (locations []*string, _ error) {
	compute, err := c.computeIn(id.SubscriptionID)
	if err != nil {
		return nil, err
	}
	switch strings.ToLower(id.ResourceType.String()) {
	case "microsoft.compute/images":
		image, err := compute.NewImagesClient().Get(ctx, id.ResourceGroupName, id.Name, nil)
		return []*string{image.Location}, err
	case "microsoft.compute/galleries/images/versions":
		if !strings.EqualFold(id.Name, latest) {
			version, err := compute.NewGalleryImageVersionsClient().Get(ctx, id.ResourceGroupName, id.Parent.Parent.Name, id.Parent.Name, id.Name, nil)
			return replicas(&version.GalleryImageVersion), err
		}
		id = id.Parent
	case "microsoft.compute/galleries/images":
	default:
		return nil, notAnImage(id.String())
	}
	for pager := compute.NewGalleryImageVersionsClient().NewListByGalleryImagePager(id.ResourceGroupName, id.Parent.Name, id.Name, nil); pager.More(); {
		page, err := pager.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, version := range page.Value {
			locations = append(locations, replicas(version)...)
		}
	}
	return locations, nil
}

func replicas(version *armcompute.GalleryImageVersion) []*string {
	locations := []*string{version.Location}
	for _, region := range orEmpty(orEmpty(version.Properties).PublishingProfile).TargetRegions {
		locations = append(locations, region.Name)
	}
	return locations
}
