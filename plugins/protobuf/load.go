package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/tickdelta/tickdelta/internal/textfile"
)

const maxFile = 64 << 20

// loadMessage finds a message by its full name, or by an ending of it that no other has.
func loadMessage(path, name string, imports []string) (protoreflect.MessageDescriptor, error) {
	files, err := loadFiles(path, imports)
	if err != nil {
		return nil, err
	}
	messages := map[string]protoreflect.MessageDescriptor{}
	visited := map[string]bool{}
	for _, file := range files {
		collectFile(file, messages, visited)
	}
	name = strings.TrimPrefix(name, ".")
	if message := messages[name]; message != nil {
		return message, nil
	}
	var all, matches []string
	for full := range messages {
		all = append(all, full)
		if strings.HasSuffix(full, "."+name) {
			matches = append(matches, full)
		}
	}
	switch len(matches) {
	case 0:
		return nil, fmt.Errorf("%s has no message %s; it has %s", path, name, some(all))
	case 1:
		return messages[matches[0]], nil
	}
	return nil, fmt.Errorf("%s has several messages named %s: %s", path, name, some(matches))
}

func some(names []string) string {
	const most = 8
	slices.Sort(names)
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func collectFile(file protoreflect.FileDescriptor, into map[string]protoreflect.MessageDescriptor, visited map[string]bool) {
	if visited[file.Path()] {
		return
	}
	visited[file.Path()] = true
	collectMessages(file.Messages(), into)
	for i := range file.Imports().Len() {
		collectFile(file.Imports().Get(i), into, visited)
	}
}

func collectMessages(messages protoreflect.MessageDescriptors, into map[string]protoreflect.MessageDescriptor) {
	for i := range messages.Len() {
		if message := messages.Get(i); !message.IsMapEntry() {
			into[string(message.FullName())] = message
			collectMessages(message.Messages(), into)
		}
	}
}

// loadFiles tells source from a descriptor set by content, since a set has no fixed extension.
func loadFiles(path string, imports []string) ([]protoreflect.FileDescriptor, error) {
	content, err := readFile(path)
	if err != nil {
		return nil, err
	}
	var set descriptorpb.FileDescriptorSet
	if proto.Unmarshal(content, &set) != nil || len(set.File) == 0 || set.File[0].GetName() == "" {
		files, err := compile(path, imports)
		if err != nil && !strings.EqualFold(filepath.Ext(path), ".proto") {
			err = fmt.Errorf("%s is neither a whole descriptor set, as protoc -o writes it, nor valid source: %w", path, err)
		}
		return files, err
	}
	registry, err := protodesc.NewFiles(&set)
	if err != nil {
		return nil, fmt.Errorf("%s: %w (a descriptor set needs protoc's --include_imports)", path, err)
	}
	return slices.Collect(registry.RangeFiles), nil
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if err == nil && len(content) > maxFile {
		err = fmt.Errorf("%s is larger than %d MiB", path, maxFile>>20)
	}
	return content, err
}

func openSource(path string) (io.ReadCloser, error) {
	text, err := textfile.Read(path, maxFile)
	return io.NopCloser(bytes.NewReader(text)), err
}

func compile(path string, imports []string) ([]protoreflect.FileDescriptor, error) {
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{
		ImportPaths: append([]string{filepath.Dir(path)}, imports...),
		Accessor:    openSource,
	})}
	files, err := compiler.Compile(context.Background(), filepath.Base(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; give the folder of imported files with --import", err)
	}
	if err != nil {
		return nil, err
	}
	return []protoreflect.FileDescriptor{files[0]}, nil
}
