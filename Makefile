# Tools are pinned here and installed under .tools/ on first use, to keep them out of go.mod.
BUF            := github.com/bufbuild/buf/cmd/buf@v1.75.0
PROTOC_GEN_GO  := google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
PROTOC_GEN_RPC := google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
CONTROLLER_GEN := sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0
GOLANGCI_LINT  := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
SETUP_ENVTEST  := sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3
KUBERNETES     := 1.34

export CGO_ENABLED := 0

# $(call tool,PACKAGE@VERSION) is where that tool is installed; a new version is a new path.
tool = .tools/$(1)/$(notdir $(firstword $(subst @, ,$(1))))
TOOLS := $(foreach t,BUF PROTOC_GEN_GO PROTOC_GEN_RPC CONTROLLER_GEN GOLANGCI_LINT SETUP_ENVTEST,$(call tool,$($(t))))

# kube-apiserver, etcd and kubectl: yours, if KUBEBUILDER_ASSETS names their folder.
OWN_ASSETS := $(CURDIR)/.tools/kubernetes-$(KUBERNETES)/bin
export KUBEBUILDER_ASSETS ?= $(OWN_ASSETS)

OWN_MOTO := $(CURDIR)/.tools/moto/bin/moto_server
export MOTO_SERVER ?= $(OWN_MOTO)

.PHONY: help demo sandbox test test-moto bench build generate lint assets
.DEFAULT_GOAL := help

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-9s %s\n", $$1, $$2 }' Makefile

demo: build assets ## Watch Millwright work, on a simulated cloud
	@go build -o bin/sandbox ./e2e/cmd/sandbox
	@bin/sandbox demo

sandbox: build assets ## Start a cluster and a simulated cloud to try things on
	@go build -o bin/sandbox ./e2e/cmd/sandbox
	@bin/sandbox up

test: build assets ## Run every test, end to end included
	@echo "Testing; the end-to-end tests take a few minutes"
	go test -count=1 -p 1 -parallel 6 -timeout 30m ./...

test-moto: build $(MOTO_SERVER) ## Test the AWS actuator against moto, a simulator that is not ours
	go test -count=1 -tags moto ./e2e/moto

bench: build assets ## Measure how soon faults show and heal
	go test -run '^$$' -bench . -benchtime 5x -timeout 30m ./e2e

build: ## Build static binaries into bin/
	@echo "Building into bin/; the first time takes a few minutes"
	@go build -o bin/ ./controller/cmd/... $(wildcard ./actuators/*/cmd/*)

generate: $(call tool,$(BUF)) $(call tool,$(PROTOC_GEN_GO)) $(call tool,$(PROTOC_GEN_RPC)) $(call tool,$(CONTROLLER_GEN)) ## Regenerate gen/, deep copies and the CRDs
	PATH="$(dir $(abspath $(word 2,$^))):$(dir $(abspath $(word 3,$^))):$$PATH" $< generate
	$(word 4,$^) object crd paths=./controller/api/... output:crd:dir=deploy/chart/crds
	$(word 4,$^) crd:maxDescLen=0,allowDangerousTypes=true paths=github.com/metal3-io/baremetal-operator/apis/metal3.io/v1alpha1 output:crd:dir=.tools/metal3
	cp .tools/metal3/metal3.io_baremetalhosts.yaml e2e/internal/metal3/
	go mod download github.com/openshift/api
	go run ./deploy/internal/crdgen "$$(go list -m -f '{{.Dir}}' github.com/openshift/api)" deploy/chart/crds

lint: $(call tool,$(BUF)) $(call tool,$(GOLANGCI_LINT)) ## Run buf lint, go vet and golangci-lint
	$< lint
	$< format --diff --exit-code
	go vet -tags moto ./...
	$(word 2,$^) run ./...

assets: $(if $(filter $(OWN_ASSETS),$(KUBEBUILDER_ASSETS)),$(OWN_ASSETS)/kube-apiserver)

$(OWN_ASSETS)/kube-apiserver:
	@echo "Fetching kube-apiserver, etcd and kubectl $(KUBERNETES)"
ifneq ($(shell command -v micromamba),)
	@micromamba create --yes --quiet --prefix "$(dir $(OWN_ASSETS))" --override-channels --channel conda-forge \
		'kubernetes-server=$(KUBERNETES)' 'kubernetes-client=$(KUBERNETES)' etcd
else
	@$(MAKE) --no-print-directory $(call tool,$(SETUP_ENVTEST))
	@mkdir -p "$(dir $(OWN_ASSETS))"
	@found=$$($(call tool,$(SETUP_ENVTEST)) use $(KUBERNETES) --print path) && ln -sfn "$$found" "$(OWN_ASSETS)"
endif

$(OWN_MOTO):
	@command -v micromamba >/dev/null || { echo "Install micromamba, or set MOTO_SERVER to the path of moto_server 5" >&2; exit 1; }
	@echo "Fetching moto"
	@micromamba create --yes --quiet --prefix "$(CURDIR)/.tools/moto" --override-channels --channel conda-forge 'moto=5.1' flask flask-cors

$(TOOLS):
	@echo "Installing $(@F); once only, and it can take a minute or two"
	@GOBIN="$(abspath $(@D))" go install $(patsubst .tools/%,%,$(@D))
