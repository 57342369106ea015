package csharp

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/deltamw/schema"
	"github.com/tickdelta/tickdelta/internal/generate"
	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

const apiRecord = "api.txt"

var recordAPI = flag.Bool("record-api", false, "add the new public members to "+apiRecord)

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\r' || r == '\n' })
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(line string) bool { return slices.Contains(some, line) })
}

func recordedAPI() []string { return lines(string(testkit.Must(os.ReadFile(apiRecord)))) }

// Each line of the record is promised for good, so recording only ever adds.
func TestThePublicAPIIsAsRecorded(t *testing.T) {
	recorded, built := recordedAPI(), lines(run(t, "api", present.library(t)))
	if gone := without(recorded, built); len(gone) > 0 {
		t.Fatalf("these have gone or changed, which breaks programs written against a release:\n%s", strings.Join(gone, "\n"))
	}
	if *recordAPI {
		testkit.NoError(t, os.WriteFile(apiRecord, []byte(strings.Join(built, "\n")+"\n"), 0o600))
	} else if added := without(built, recorded); len(added) > 0 {
		t.Errorf("these are new; make them internal, or promise them with -record-api:\n%s", strings.Join(added, "\n"))
	}
}

func TestTheRecordHasTheAPIOfTheFirstRelease(t *testing.T) {
	released := lines(run(t, "api", firstRelease.library(t)))
	if gone := without(released, recordedAPI()); len(gone) > 0 || len(released) == 0 {
		t.Errorf("%s lacks these of its %d lines:\n%s", apiRecord, len(released), strings.Join(gone, "\n"))
	}
}

// Mono's own library has members that .NET Standard lacks, and Unity compiles with Roslyn. The SDK has both that compiler
// and the reference assembly of .NET Standard 2.0.
func TestTheSourcesBuildAgainstNetStandard(t *testing.T) {
	if *dotnet == "" {
		t.Skip("-dotnet names no .NET SDK")
	}
	sdks := testkit.Must(exec.Command(testenv.Program(t, *dotnet), "--list-sdks").Output())
	sdk := regexp.MustCompile(`(\S+) \[(.*)\]\s*$`).FindSubmatch(sdks)
	if sdk == nil {
		t.Fatalf("%s has no SDK", *dotnet)
	}
	dir := filepath.Join(string(sdk[2]), string(sdk[1]))
	nested := testkit.Must(schema.Load("../../deltamw/schema/testdata/nested.toml"))
	args := slices.Concat(
		[]string{
			filepath.Join(dir, "Roslyn", "bincore", "csc.dll"), "-nostdlib", "-r:" + filepath.Join(dir, "ref", "netstandard.dll"), "-langversion:7.2",
			"-warnaserror", "-target:library", "-out:" + filepath.Join(t.TempDir(), "Tickdelta.dll"), save(t, "Nested.cs", generate.CSharp(nested, "Nested")),
		},
		filesUnder(packageDir, ".cs"), filesUnder(filepath.Join(packageDir, samplesDir, "Kcp2k"), ".cs"), filesUnder("testdata", ".cs"),
	)
	if out, err := exec.Command(*dotnet, args...).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
