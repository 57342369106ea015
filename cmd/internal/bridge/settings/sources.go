package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// Load completes a server's settings from the environment and the file. given names those that flags have set.
func (s *Server) Load(given ...string) error {
	_, err := s.load(s, given)
	return err
}

// Load completes a client's settings from the environment, the file and the invite. given names those that flags have set.
func (c *Client) Load(given ...string) error {
	c.Invite = cmp.Or(c.Invite, environment("invite"))
	given, err := c.load(c, given)
	if err != nil || c.Invite == "" {
		return err
	}
	invite, err := ReadInvite(c.Invite)
	if err != nil {
		return err
	}
	return c.accept(invite, given)
}

// load returns the names of all the settings that have been given.
func (c *Common) load(settings any, given []string) ([]string, error) {
	c.Config = cmp.Or(c.Config, Path(environment("config")))
	variables, err := applyEnvironment(settings, given)
	given = slices.Concat(given, variables)
	if err != nil || c.Config == "" {
		return given, err
	}
	file, err := Open(string(c.Config))
	if err != nil {
		return nil, err
	}
	if file.repeatsAKey {
		c.warnings = append(c.warnings, "the settings file has a key twice, in upper and in lower case, and only its last value counts")
	}
	return slices.Concat(given, file.names()), file.Apply(settings, given...)
}

// ClientInEnvironment reports whether the environment says which server a client is to use.
func ClientInEnvironment() bool {
	return slices.ContainsFunc([]string{"server", "invite", "config"}, func(name string) bool { return environment(name) != "" })
}

// environment drops the spaces around a setting's value, and the \r that a file of variables with CRLF line ends leaves.
func environment(setting string) string { return strings.TrimSpace(os.Getenv(variable(setting))) }

// variable returns the name of a setting in the environment.
func variable(setting string) string {
	return "BRIDGE_" + strings.ToUpper(strings.ReplaceAll(setting, "-", "_"))
}

// applyEnvironment sets what has a variable, but for the names in keep, and returns the names that it has set.
func applyEnvironment(settings any, keep []string) (set []string, err error) {
	named := fields(settings)
	for _, name := range slices.Sorted(maps.Keys(named)) {
		value, found := os.LookupEnv(variable(name))
		if !found || slices.Contains(keep, name) {
			continue
		}
		values := []string{value}
		switch {
		case named[name].Type() == reflect.TypeFor[Addresses]():
			values[0] = strings.ReplaceAll(value, ";", ",")
		case named[name].Kind() == reflect.Slice:
			// Rules and plugins have commas of their own.
			values = strings.Split(value, ";")
		}
		if problem := assign(settings, name, values...); problem != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", variable(name), problem))
		}
		set = append(set, name)
	}
	return set, err
}

// assign sets one setting, as its flag would if it were given once for each value.
func assign(settings any, name string, values ...string) error {
	var flags []string
	for _, value := range values {
		value = strings.TrimSpace(value)
		if value == "" {
			// An empty allow would let everyone in.
			return errors.New("it is empty; leave it out for the default")
		}
		flags = append(flags, "--"+name+"="+value)
	}
	parsed := reflect.New(reflect.TypeOf(settings).Elem()).Interface()
	if _, err := kong.Must(parsed).Parse(flags); err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "--"+name+": "))
	}
	fields(settings)[name].Set(fields(parsed)[name])
	return nil
}
