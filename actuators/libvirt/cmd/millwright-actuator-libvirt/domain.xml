{{- /* It is filled from a plan. Only virtio devices: cloud kernels have no others. */ -}}
<domain type="{{if .KVM}}kvm{{else}}qemu{{end}}">
  <name>{{html .Name}}</name>
  <uuid>{{.UUID}}</uuid>
  <metadata><millwright:owner xmlns:millwright="https://millwright.dev/owner">{{html .Stamp}}</millwright:owner></metadata>
  <memory unit="MiB">{{.DomainMemory}}</memory>
  <vcpu>{{.DomainVcpu}}</vcpu>
  {{- if eq .Arch "aarch64"}}
  <os firmware="efi"><type arch="aarch64" machine="virt">hvm</type></os>
  {{- else}}
  <os><type arch="{{html .Arch}}">hvm</type></os>
  {{- end}}
  <features>
    {{- if eq .Arch "x86_64" "aarch64"}}<acpi/>{{end}}
    {{- /* With QEMU's default cache, an emulated guest takes a minute to reboot. */}}
    {{- if not .KVM}}<tcg><tb-cache unit="MiB">128</tb-cache></tcg>{{end -}}
  </features>
  {{- if .KVM}}
  <cpu mode="host-passthrough"/>
  {{- else if eq .Arch "x86_64"}}{{/* QEMU's default is older than RHEL 9 allows. */}}
  <cpu mode="custom" check="none"><model>Nehalem</model></cpu>
  {{- else}}
  <cpu mode="maximum"/>
  {{- end}}
  {{- if .IsIgnition}}
  <sysinfo type="fwcfg"><entry name="opt/com.coreos/config" file="{{html .Folder}}/millwright-{{.UUID}}.userdata"/></sysinfo>
  {{- end}}
  <devices>
    <disk type="file"><driver name="qemu" type="qcow2"/><source file="{{html .Folder}}/millwright-{{.UUID}}.qcow2"/><target dev="vda" bus="virtio"/></disk>
    {{- if not .IsIgnition}}
    <disk type="file"><driver name="qemu" type="raw"/><source file="{{html .Folder}}/millwright-{{.UUID}}.userdata"/><target dev="vdb" bus="virtio"/><readonly/></disk>
    {{- end}}
    <interface type="network"><source network="{{html .Network.Name}}"/><mac address="{{.MAC}}"/><model type="virtio"/><rom enabled="no"/></interface>
    <serial type="pty"/>
    {{- if eq .Arch "x86_64"}}{{/* GRUB may be set to draw its menu. */}}
    <video><model type="vga"/></video>
    {{- end}}
    <rng model="virtio"><backend model="random">/dev/urandom</backend></rng>
    <controller type="usb" model="none"/>
    <memballoon model="none"/>
  </devices>
</domain>
