using System.Runtime.CompilerServices;

[assembly: InternalsVisibleTo("Tickdelta.Tests")]
