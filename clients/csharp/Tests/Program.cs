using System;
using System.Linq;

namespace Tickdelta.Tests
{
    /// <summary>The console program that the Go tests of this folder run. It exits with 0 if all is well.</summary>
    static class Program
    {
        const string Usage = @"usage:
  vectors DIR                  run the golden vectors
  play VECTOR                  print what follows from one, for the judge
  damage DIR                   run them with each packet cut and corrupted first
  fuzz DIR ROUNDS              give the decoders and the endpoint made-up bytes
  nested SCHEMA ROUNDS         do that for a schema's canonical bytes, and damage those
  units|features               test the rest of the API
  api LIBRARY                  print the public API of a build
  schema FILE                  print a schema's description
  udp|tcp PORT CODEC SCHEMA STATES
                               receive STATES from a server on loopback
  unblock CODEC PAYLOADS       print the blocks of a stream
  block CODEC BLOCKS           print their payloads
  outcomes CODEC SCHEMA STEPS  print what becomes of each payload, for a comparison with Go
  block-outcomes CODEC STEPS   do that for the streaming form
  session PORT                 play against a session server that returns each message
  turned-away PORT PORT        print how a session ends that comes back to the second server
  quit PORT                    close a session as soon as a state has come
  netconn PORT GREETING WRITES play against a netconn server that returns all bytes
  steady VECTOR                check that a vector, once warm, allocates nothing
  decode CODEC SCHEMA PAYLOADS LAG PASSES
                               print the nanoseconds that a payload takes, and the CRC of all states
SCHEMA is a schema file, canonical bytes in a .bin, or - for none.";

        static int Main(string[] args)
        {
            try
            {
                return Run(args.FirstOrDefault(), args.Skip(1).ToArray()) ? 0 : 2;
            }
            catch (Exception error)
            {
                Console.Error.WriteLine(error);
                return 1;
            }
        }

        static bool Run(string command, string[] args)
        {
            switch (command + "/" + args.Length)
            {
                case "vectors/1": VectorTests.RunAll(args[0]); break;
                case "play/1": VectorTests.Play(args[0]); break;
                case "damage/1": VectorTests.DamageAll(args[0]); break;
                case "fuzz/2": Fuzz.Run(args[0], int.Parse(args[1])); break;
                case "nested/2": Fuzz.Nested(args[0], int.Parse(args[1])); break;
                case "units/0": Units.Run(); break;
                case "api/1": Api.Print(args[0]); break;
                case "schema/1": Console.WriteLine(Check.Hex(Files.Schema(args[0]).Description.Segment)); break;
                case "udp/4":
                case "tcp/4": new Client(Files.Codec(args[1], args[2]), Files.Frames(args[3])).Run(command, int.Parse(args[0])); break;
                case "unblock/2": Blocks.Decode(Files.Codec(args[0], "-"), Files.Frames(args[1])); break;
                case "block/2": Blocks.Encode(Files.Codec(args[0], "-"), Files.Frames(args[1])); break;
                case "outcomes/3": Outcomes.OfStates(Files.Codec(args[0], args[1]), Files.Frames(args[2])); break;
                case "block-outcomes/2": Outcomes.OfBlocks(Files.Codec(args[0], "-"), Files.Frames(args[1])); break;
                case "features/0": Features.Run(); break;
                case "session/1": Sessions.Play(() => new TcpChannel(args[0])); break;
                case "turned-away/2": Sessions.End(() => new TcpChannel(args[0]), () => new TcpChannel(args[1])); break;
                case "quit/1": Sessions.QuitAtOnce(() => new TcpChannel(args[0])); break;
                case "netconn/3": NetConns.Echo(args[0], args[1], Files.Frames(args[2])); break;
                case "steady/1": Measure.SteadyState(args[0]); break;
                case "decode/5": Measure.DecodeTime(Files.Codec(args[0], args[1]), Files.Frames(args[2]), int.Parse(args[3]), int.Parse(args[4])); break;
                default:
                    Console.Error.WriteLine(Usage);
                    return false;
            }
            return true;
        }
    }
}
