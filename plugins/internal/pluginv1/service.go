package pluginv1

import (
	"context"
	"sync"

	"github.com/tickdelta/tickdelta/plugins/internal/convert"
)

// NewService returns the service that answers a host's calls with a Converter.
func NewService(converter *convert.Converter) EncoderServer { return &service{converter: converter} }

type service struct {
	UnimplementedEncoderServer

	mu        sync.Mutex
	converter *convert.Converter
}

func (s *service) Describe(context.Context, *DescribeRequest) (*DescribeResponse, error) {
	d := &s.converter.Description
	return &DescribeResponse{Name: d.Name, Version: d.Version, Schema: string(d.Schema.Marshal())}, nil
}

func (s *service) Convert(_ context.Context, request *ConvertRequest) (*ConvertResponse, error) {
	items := make([]convert.Item, len(request.Items))
	for i, item := range request.Items {
		if work, ok := item.Work.(*Item_Snapshot); ok {
			items[i] = convert.Item{Input: work.Snapshot}
		} else {
			items[i] = convert.Item{Join: true, Input: item.GetFields()}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	response := new(ConvertResponse)
	for _, result := range s.converter.Convert(items, int64(request.MaxResponseBytes)) {
		response.Results = append(response.Results, &Result{Fields: result.Fields, Snapshot: result.Snapshot, Declined: result.Declined})
	}
	return response, nil
}
