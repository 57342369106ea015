using System;
using UnityEngine;

namespace Tickdelta
{
    /// <summary>
    /// Keeps a game connected over kcp2k to a Go server's session.Listen. It dials again after a break or a spell in the background,
    /// and tells the server when the game quits.
    /// </summary>
    [DefaultExecutionOrder(-1000)]
    public sealed class TickdeltaClient : MonoBehaviour
    {
        public string address = "127.0.0.1";
        public ushort port = 7777;

        readonly System.Diagnostics.Stopwatch clock = System.Diagnostics.Stopwatch.StartNew();
        bool running;

        /// <summary>A message has come. Its bytes last for the call.</summary>
        public event Action<Message> Received;

        /// <summary>The session is over, for a reason other than <see cref="Disconnect"/>. <see cref="Connect"/> starts another.</summary>
        public event Action<TickdeltaException> Ended;

        /// <summary>The latest session, or null.</summary>
        public SessionClient Session { get; private set; }

        /// <summary>Whether the endpoint takes messages. During a break it does, and they wait.</summary>
        public bool IsLive => Session != null && Session.Endpoint.Error == null;

        /// <summary>The time to pass to a <see cref="Playout"/>.</summary>
        public TimeSpan Now => clock.Elapsed;

        /// <summary>Starts a session in place of any other, and returns its endpoint.</summary>
        public Endpoint Connect(Config config = null)
        {
            Disconnect();

            // A session comes back to the server that it began with, even if the game has since chosen another.
            string host = address;
            ushort hostPort = port;
            Session = new SessionClient(() => new Kcp2kChannel(host, hostPort), config);
            Session.PacketRefused += error => Debug.LogWarning(error.Message);
            running = true;
            return Session.Endpoint;
        }

        /// <summary>Quits the session, if there is one.</summary>
        public void Disconnect(string reason = "")
        {
            running = false;
            Session?.CloseWith(reason);
        }

        // This runs before the game's scripts, and LateUpdate after their Update, so that neither direction waits a frame.
        void Update()
        {
            if (!running) return;
            SessionClient session = Session;
            session.Receive(Now);

            // Any handler may disconnect, or start another session.
            Endpoint.Messages messages = session.Endpoint.Incoming();
            while (running && session == Session && messages.MoveNext()) Received?.Invoke(messages.Current);
            if (!running || session != Session || IsLive) return;
            Disconnect();
            Ended?.Invoke(session.Endpoint.Error);
        }

        void LateUpdate() => Session?.Transmit(Now);

        // No frame follows for a while, so what is queued goes now. The first frame afterwards finds out whether the link has lasted.
        void OnApplicationPause(bool paused)
        {
            if (paused) Session?.Transmit(Now);
        }

        void OnApplicationQuit() => Disconnect("the game has quit");

        void OnDestroy() => Disconnect();
    }
}
