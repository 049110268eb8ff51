version: "2"
run:
  build-tags: [moto]
  allow-serial-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        public:
          # What a third party imports pulls in no Kubernetes or cloud package.
          files: ["**/gen/**", "**/actuators/sdk/**", "**/actuators/conformance/**"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/millwright-dev/millwright/actuators/conformance
            - github.com/millwright-dev/millwright/actuators/sdk
            - github.com/millwright-dev/millwright/gen
            - github.com/prometheus/client_golang
            - github.com/kdomanski/iso9660
            - github.com/skeema/knownhosts
            - golang.org/x/crypto/ssh
            - golang.org/x/text
            - google.golang.org/grpc
            - google.golang.org/protobuf
        controller:
          files: ["**/controller/**"]
          deny:
            - {pkg: github.com/millwright-dev/millwright/actuators, desc: the controller and the actuators meet only in gen}
            - {pkg: github.com/vmware, desc: the controller knows no cloud}
            - {pkg: github.com/aws, desc: the controller knows no cloud}
            - {pkg: github.com/Azure, desc: the controller knows no cloud}
            - {pkg: github.com/metal3-io, desc: the controller knows no cloud}
            - {pkg: github.com/digitalocean/go-libvirt, desc: the controller knows no cloud}
            - {pkg: libvirt.org, desc: the controller knows no cloud}
        actuators:
          # Go's rule for internal packages keeps one actuator out of another.
          files: ["**/actuators/**"]
          deny:
            - {pkg: github.com/millwright-dev/millwright/controller, desc: the controller and the actuators meet only in gen}
        cloud-actuators:
          files: ["**/actuators/**", "!**/actuators/baremetal/**"]
          deny:
            - {pkg: k8s.io/client-go, desc: only the bare-metal actuator talks to Kubernetes}
            - {pkg: sigs.k8s.io/controller-runtime, desc: only the bare-metal actuator talks to Kubernetes}
        production:
          files: ["**/controller/**", "**/actuators/**", "**/deploy/**", "!$test"]
          deny:
            - {pkg: github.com/millwright-dev/millwright/e2e, desc: no production binary links a simulator}
            - {pkg: github.com/vmware/govmomi/simulator, desc: no production binary links a simulator}
            - {pkg: github.com/vmware/govmomi/vapi/simulator, desc: no production binary links a simulator}
            - {pkg: sigs.k8s.io/controller-runtime/pkg/envtest, desc: no production binary links a simulator}
    forbidigo:
      forbid:
        - {pattern: '^time\.Sleep$', msg: wait on a condition}
        - {pattern: '^t\.Skip', msg: a skipped test checks nothing}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/millwright-dev/millwright]
