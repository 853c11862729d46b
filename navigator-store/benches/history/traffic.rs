//! Made-up traffic: 500 users and 400 tools on 20 servers, a few of each much busier than the rest.

use std::time::{Duration, SystemTime};

use navigator_core::{Caller, Event, EventKind, Outcome, SuggestedTools, ToolErrorKind};
use rand::rngs::StdRng;
use rand::{RngExt as _, SeedableRng as _};

pub(crate) const PROJECT: &str = "acme";

pub(crate) struct Traffic {
    random: StdRng,
    sessions: usize,
}

impl Traffic {
    pub(crate) fn new() -> Self {
        Self { random: StdRng::seed_from_u64(1), sessions: 0 }
    }

    /// Sessions of about 14 events and a few minutes, which begin at any time in a period. The events are in order.
    pub(crate) fn sessions(&mut self, events: usize, start: SystemTime, period: Duration) -> Vec<Event> {
        let mut all = Vec::with_capacity(events);
        while all.len() < events {
            let caller = self.caller();
            let mut at = start + period.mul_f64(self.random.random());
            self.sessions += 1;
            for _ in 0..self.random.random_range(1..8) {
                at += Duration::from_secs(self.random.random_range(1..90));
                self.turn(&caller, at, &mut all);
            }
        }
        all.truncate(events);
        all.sort_by_key(|event| event.at);
        all
    }

    /// A load test's events: 32 sessions that call one tool as fast as they can.
    pub(crate) fn burst(&mut self, events: usize, start: SystemTime) -> Vec<Event> {
        let mut all = Vec::with_capacity(events);
        for number in 0..events / 2 {
            self.sessions = number % 32;
            let caller = Caller::new(PROJECT, "support").with_user(format!("user{}@example.com", self.sessions));
            self.invoke(&caller, start + Duration::from_micros(number as u64 * 100), &[0], &mut all);
        }
        all
    }

    /// A number below a bound, the lower ones more often.
    fn skewed(&mut self, bound: usize) -> usize {
        (self.random.random::<f64>().powi(3) * bound as f64) as usize
    }

    fn caller(&mut self) -> Caller {
        let user = self.skewed(500);
        let navigator = if self.random.random_bool(0.8) { user } else { self.random.random_range(0..3) };
        Caller::new(PROJECT, ["support", "sales", "research"][navigator % 3])
            .with_user(format!("user{user}@example.com"))
    }

    fn event(&self, kind: EventKind, caller: &Caller, at: SystemTime) -> Event {
        let mut event = Event::new(kind, caller.clone(), at);
        event.session = format!("{:032x}", self.sessions);
        event.duration = Duration::from_micros(900);
        event
    }

    fn turn(&mut self, caller: &Caller, at: SystemTime, all: &mut Vec<Event>) {
        let tools: Vec<_> = (0..5).map(|_| self.skewed(400)).collect();
        if self.random.random_bool(0.5) {
            let found = if self.random.random_bool(0.05) { &[] } else { &tools[..] };
            let names = found.iter().map(|tool| format!("Server{}/tool_number_{tool}", tool % 20)).collect();
            let mut event = self.event(EventKind::SuggestTools, caller, at);
            event.suggestions = vec![SuggestedTools::new(format!("I want to do thing {}", tools[0]), names)];
            all.push(event);
        }
        let calls = self.random.random_range(1..4);
        self.invoke(caller, at + Duration::from_millis(800), &tools[..calls], all);
    }

    fn invoke(&mut self, caller: &Caller, at: SystemTime, tools: &[usize], all: &mut Vec<Event>) {
        let batch = self.event(EventKind::InvokeTools, caller, at);
        for tool in tools {
            let mut call = self.event(EventKind::ToolCall, caller, at);
            (call.server, call.tool) =
                (Some(format!("Server{}", tool % 20).into()), Some(format!("tool_number_{tool}")));
            (call.batch, call.intent) = (Some(batch.id), Some(format!("I want to do thing {tool}")));
            call.upstream_duration = Duration::from_secs_f64(0.005 * self.random.random_range(0.0..9.0_f64).exp2());
            call.duration = call.upstream_duration + Duration::from_micros(self.random.random_range(40..400));
            if self.random.random_bool(0.04) {
                call.outcome = Outcome::Error(ToolErrorKind::Execution);
                call.error = Some("the record does not exist".into());
            }
            all.push(call);
        }
        all.push(batch);
    }
}
