package sdk

import (
	"cmp"
	"context"
	"log/slog"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

// service adapts an Actuator to the generated gRPC interface.
type service struct {
	actuatorv1.UnimplementedActuatorServiceServer

	actuator Actuator
	info     *actuatorv1.GetInfoResponse
	log      *slog.Logger
	turns    turns
	// serving ends when the server starts to stop. Streams would hold that up.
	serving context.Context
}

func describe(a Actuator) *actuatorv1.GetInfoResponse {
	own := a.Info()
	info := &actuatorv1.GetInfoResponse{
		Name:                     own.Name,
		Version:                  cmp.Or(own.Version, Version()),
		DefaultCredentialsSecret: own.DefaultCredentialsSecret,
		DefaultUserDataSecret:    own.DefaultUserDataSecret,
		SettleTime:               durationpb.New(own.SettleTime),
		UserDataByReference:      own.UserDataByReference,
		UserDataSecretFields:     own.UserDataSecretFields,
	}
	if own.ProvisioningTimeout > 0 {
		info.ProvisioningTimeout = durationpb.New(own.ProvisioningTimeout)
	}
	declare[Placer](info, a, actuatorv1.Capability_CAPABILITY_PLACE)
	declare[Watcher](info, a, actuatorv1.Capability_CAPABILITY_WATCH)
	declare[Validator](info, a, actuatorv1.Capability_CAPABILITY_VALIDATE)
	declare[Updater](info, a, actuatorv1.Capability_CAPABILITY_UPDATE)
	declare[PowerSetter](info, a, actuatorv1.Capability_CAPABILITY_SET_POWER)
	return info
}

func declare[Optional any](info *actuatorv1.GetInfoResponse, a Actuator, capability actuatorv1.Capability) {
	if _, ok := a.(Optional); ok {
		info.Capabilities = append(info.Capabilities, capability)
	}
}

// inTurn runs a handler as the only call for its Machine.
func (s *service) inTurn(ctx context.Context, method string, m *actuatorv1.Machine, userData []byte, handler func(context.Context) Error) error {
	owner := m.GetOwner()
	log := s.log.With("machine", owner.GetNamespace()+"/"+owner.GetName())
	return run(ctx, method, log, secrets{m.GetCredentials(), userData}, func(ctx context.Context) Error {
		// An empty UID would match every instance that has no stamp.
		if owner.GetUid() == "" {
			return Transient("BadRequest", "machine.owner.uid is required")
		}
		done, err := s.turns.take(ctx, owner.GetUid())
		if err != nil {
			return err
		}
		defer done()
		return handler(ctx)
	})
}

func (s *service) GetInfo(context.Context, *actuatorv1.GetInfoRequest) (*actuatorv1.GetInfoResponse, error) {
	return s.info, nil
}

func (s *service) Place(ctx context.Context, req *actuatorv1.PlaceRequest) (*actuatorv1.PlaceResponse, error) {
	placer, ok := s.actuator.(Placer)
	if !ok {
		return s.UnimplementedActuatorServiceServer.Place(ctx, req)
	}
	resp := &actuatorv1.PlaceResponse{}
	return resp, s.inTurn(ctx, "Place", req.GetMachine(), nil, func(ctx context.Context) (err Error) {
		resp.Placement, err = placer.Place(ctx, req)
		return err
	})
}

func (s *service) Create(ctx context.Context, req *actuatorv1.CreateRequest) (*actuatorv1.CreateResponse, error) {
	resp := &actuatorv1.CreateResponse{}
	return resp, s.inTurn(ctx, "Create", req.GetMachine(), req.GetUserData(), func(ctx context.Context) (err Error) {
		resp.Instance, err = s.actuator.Create(ctx, req)
		resp.Warnings = warnings(ctx)
		return err
	})
}

func (s *service) Get(ctx context.Context, req *actuatorv1.GetRequest) (*actuatorv1.GetResponse, error) {
	resp := &actuatorv1.GetResponse{}
	return resp, s.inTurn(ctx, "Get", req.GetMachine(), nil, func(ctx context.Context) (err Error) {
		resp.Instance, err = s.actuator.Get(ctx, req)
		return err
	})
}

func (s *service) Delete(ctx context.Context, req *actuatorv1.DeleteRequest) (*actuatorv1.DeleteResponse, error) {
	resp := &actuatorv1.DeleteResponse{}
	return resp, s.inTurn(ctx, "Delete", req.GetMachine(), nil, func(ctx context.Context) (err Error) {
		resp.Instance, err = s.actuator.Delete(ctx, req)
		return err
	})
}

func (s *service) Update(ctx context.Context, req *actuatorv1.UpdateRequest) (*actuatorv1.UpdateResponse, error) {
	updater, ok := s.actuator.(Updater)
	if !ok {
		return s.UnimplementedActuatorServiceServer.Update(ctx, req)
	}
	resp := &actuatorv1.UpdateResponse{}
	return resp, s.inTurn(ctx, "Update", req.GetMachine(), nil, func(ctx context.Context) Error {
		err := updater.Update(ctx, req)
		resp.Warnings = warnings(ctx)
		return err
	})
}

func (s *service) SetPower(ctx context.Context, req *actuatorv1.SetPowerRequest) (*actuatorv1.SetPowerResponse, error) {
	setter, ok := s.actuator.(PowerSetter)
	if !ok {
		return s.UnimplementedActuatorServiceServer.SetPower(ctx, req)
	}
	resp := &actuatorv1.SetPowerResponse{}
	return resp, s.inTurn(ctx, "SetPower", req.GetMachine(), nil, func(ctx context.Context) (err Error) {
		if p := req.GetPower(); p != actuatorv1.Power_POWER_ON && p != actuatorv1.Power_POWER_OFF {
			return Transient("BadRequest", "power must be POWER_ON or POWER_OFF, not %s", p)
		}
		resp.Instance, err = setter.SetPower(ctx, req)
		return err
	})
}

func (s *service) Validate(ctx context.Context, req *actuatorv1.ValidateRequest) (*actuatorv1.ValidateResponse, error) {
	validator, ok := s.actuator.(Validator)
	if !ok {
		return s.UnimplementedActuatorServiceServer.Validate(ctx, req)
	}
	resp := &actuatorv1.ValidateResponse{}
	hidden := secrets{req.GetMachine().GetCredentials(), req.GetUserData()}
	err := run(ctx, "Validate", s.log, hidden, func(ctx context.Context) Error {
		answer, err := validator.Validate(ctx, req)
		for _, warning := range answer.GetWarnings() {
			Warn(ctx, "%s", warning)
		}
		proto.Merge(resp, answer)
		resp.Warnings = warnings(ctx)
		return err
	})
	return resp, err
}

func (s *service) Watch(req *actuatorv1.WatchRequest, out actuatorv1.ActuatorService_WatchServer) error {
	watcher, ok := s.actuator.(Watcher)
	if !ok {
		return s.UnimplementedActuatorServiceServer.Watch(req, out)
	}
	ctx, cancel := context.WithCancel(out.Context())
	defer cancel()
	defer context.AfterFunc(s.serving, cancel)()

	log := s.log.With("scope", req.GetScope())
	return run(ctx, "Watch", log, secrets{credentials: req.GetCredentials()}, func(ctx context.Context) Error {
		if err := watcher.Watch(ctx, req, &Stream{out: out}); ctx.Err() == nil {
			return err
		}
		return nil
	})
}
