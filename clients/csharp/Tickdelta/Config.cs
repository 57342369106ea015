using System;
using System.Collections.Generic;

namespace Tickdelta
{
    /// <summary>Sets up an <see cref="Endpoint"/>, which copies it. The defaults work with a Go server's.</summary>
    public sealed class Config
    {
        /// <summary>The codecs that this end decodes. A server uses no other. The default is <see cref="Codec.Learned"/>.</summary>
        public Codec[] Codecs { get; set; } = { Codec.Learned };

        /// <summary>Gives single streams a list of their own, in both directions.</summary>
        public IDictionary<ushort, Codec[]> StreamCodecs { get; } = new Dictionary<ushort, Codec[]>();

        /// <summary>What carries the packets. The default, both lanes with 1,200 bytes, works on any single lane too.</summary>
        public Lanes Lanes { get; set; } = new Lanes(1200, 1200);

        /// <summary>What the connection may hold, and how long it waits.</summary>
        public Limits Limits { get; set; } = new Limits();

        /// <summary>
        /// If set, sees each verified message before it is stored, queued and acked. False refuses it, and the
        /// sender tries again. It must not keep or change the bytes, nor call the endpoint.
        /// </summary>
        public Func<Message, bool> Install { get; set; }

        /// <summary>Says that the transport notices a dead peer within <see cref="Tickdelta.Limits.Silence"/>, so the peer need send no keep-alives.</summary>
        public bool Watched { get; set; }

        /// <summary>Says that <see cref="LengthFraming"/> reads the channel, so the peer may write the short form of a length.</summary>
        public bool ShortFrames { get; set; }

        /// <summary>The newest wire version to speak, 1 or 2. The default is 2, and the ends use the newest that both have.</summary>
        public int MaxVersion { get; set; } = Wire.NewestVersion;

        /// <summary>Draws instance ids, which must differ. The default is the system's random source; a fixed one replays a recording.</summary>
        public Func<ulong> InstanceIds { get; set; }

        /// <summary>A session tells a broken link by the keep-alives, and outlasts it.</summary>
        internal Config ForSession(TimeSpan window)
        {
            var copy = (Config)MemberwiseClone();
            copy.Watched = false;
            copy.Limits = Limits?.CheckedCopy();
            if (copy.Limits != null) copy.Limits.Silence = window;
            return copy;
        }
    }
}
